"""Runs each bundle's self-test vectors on tflite-runtime: `make test-tflite-runtime [BUNDLES=...]`.

That runtime has no wheel for the project's Python version, so the models run in a subprocess
in another virtual environment.
"""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from haulsense.inference.network import QuantisedNetwork
from haulsense.inference.self_test import check_network
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, read_bundle

CHILD_SCRIPT = """
import json, sys
import numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType

model_hex, rows = json.load(sys.stdin)
interpreter = Interpreter(
    model_content=bytes.fromhex(model_hex),
    experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
)
interpreter.allocate_tensors()
for row in rows:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.array([row], np.int8))
    interpreter.invoke()
    print(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0].tolist())
"""


def run_reference_inputs(python_path, network):
    quantise_features = QuantisedNetwork(network).quantise_features
    quantised_inputs = [quantise_features(row).tolist() for row in network.reference_inputs]
    request = json.dumps([network.tflite.hex(), quantised_inputs])
    output = subprocess.check_output([python_path, "-c", CHILD_SCRIPT], input=request, text=True)
    return np.array([json.loads(line) for line in output.splitlines()])


def check_bundle(python_path, path):
    bundle = read_bundle(path)
    for name, network in {"encoder": bundle.encoder, "cycle": bundle.cycle}.items():
        outputs = run_reference_inputs(python_path, network)
        outputs_by_input = dict(zip(map(tuple, network.reference_inputs), outputs, strict=True))
        check_network(
            name,
            SimpleNamespace(run_inference=lambda row, table=outputs_by_input: table[tuple(row)]),
            network,
        )
        max_error = np.abs(outputs - network.reference_outputs).max()
        print(f"{path.name[:24]} {name}: {len(outputs)} vectors pass, maximum error {max_error} int8 steps")


if __name__ == "__main__":
    python_path, *paths = sys.argv[1:]
    for path in paths or [BUILT_IN_BUNDLE_PATH, *Path(__file__).with_name("fixtures").rglob("*.hsb")]:
        check_bundle(python_path, Path(path))
