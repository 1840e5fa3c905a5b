#!/usr/bin/env bash
# on-socketcan.sh PYTHON SLACK_S: the part of test_socketcan.py that requires vcan0.
# Reads its inputs from $VCAN_OUT and writes its recordings there, for the test to evaluate.
set -euo pipefail
haulsense=("$1" -m haulsense)
slack_s=$2
temp_dir=$(mktemp -d) # the emulator's shared directory is too slow for real-time writes
cd "$VCAN_OUT"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; cp "$temp_dir"/*.* .; rm -r "$temp_dir"' EXIT

# Stub out asammdf, as in an install without extras. python-can imports it, which takes 30 s under emulation.
mkdir "$temp_dir/stubs"
echo 'raise ImportError' >"$temp_dir/stubs/asammdf.py"
export PYTHONPATH=$temp_dir/stubs

"${haulsense[@]}" run --channel vcan0 --transmit --state-dir "$temp_dir/state" &>"$temp_dir/daemon.txt" &

# The rig treats this daemon as an external gateway. Start the rig now, so that it loads on the second CPU;
# it then blocks until an empty configuration is written to the FIFO.
mkfifo "$temp_dir/config_fifo"
"${haulsense[@]}" hil scenarios/*.toml --interface socketcan --channel vcan0 --slack "$slack_s" \
  --link-down 'ip link set vcan0 down' --link-up 'ip link set vcan0 up' \
  --config "$temp_dir/config_fifo" --junit "$temp_dir/junit.xml" &>"$temp_dir/rig.txt" &
rig_pid=$!
timeout 300 sh -c "until grep -q 'listening on socketcan' '$temp_dir/daemon.txt'; do sleep 1; done"

# Replay a real log with can-utils, with a 2 s link outage between its two segments.
candump -D -L vcan0 >"$temp_dir/candump.log" &
candump_pid=$!
sleep 1
canplayer -I before-outage.log vcan0=can0
ip link set vcan0 down
sleep 2
ip link set vcan0 up
canplayer -I after-outage.log vcan0=can0
kill $candump_pid

timeout 120 tee "$temp_dir/config_fifo" </dev/null
wait $rig_pid || (($? == 1)) # exit status 1 means failed checks, which the JUnit file reports
