from haulsense.comparison.discovery import find_logs


def test_compressed_non_log_files_and_licences_are_ignored(tmp_path):
    ignored_names = ["LICENSE", "a.jsonl.gz", "a.sent.log.gz", "a.truth.csv.gz"]
    log_names = ["a.csv.gz", "a.log.gz"]
    for name in ignored_names + log_names:
        (tmp_path / name).touch()
    logs = find_logs([tmp_path])
    assert (list(logs.names_by_path.values()), logs.ignored_names) == (log_names, ignored_names)
