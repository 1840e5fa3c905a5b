"""Run mutation tests on a random sample of mutants of the engine's source: python -m tests.mutation"""

import argparse
import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from tests.environments import REPOSITORY_ROOT

PACKAGE_DIRECTORY = Path("edge/haulsense")
MUTABLE_PACKAGES = ("adhesion", "plausibility", "filters", "units")  # packages and modules
SOURCE_ROOTS = ("edge", "firmware_bundle", "hil_tests", "train")
# Recorded outputs (tests/reference, the release's events) detect any change, so they would inflate the score.
TEST_PATTERNS = (
    "test_filters.py",
    "test_units.py",
    "adhesion/test_*.py",
    "plausibility/test_*.py",
    "engine/test_*.py",
)
SIMULATOR_TESTS = Path("tests/adhesion/test_drives.py")
MIN_SCORE_PCT = 85
BASELINE_TIMEOUT_S = 600
TIMEOUT_FACTOR = 5  # a mutant's timeout, as a multiple of the duration of the unmutated tests
CONSTANT_FACTOR = 1.5

# `<` is reversed rather than changed to `<=`, which is equivalent for continuous quantities.
OPERATOR_PAIRS = [
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.And, ast.Or),
    (ast.Lt, ast.Gt),
    (ast.LtE, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
]
OPERATOR_SWAPS = {ast.Pow: ast.Mult, ast.Mod: ast.FloorDiv, ast.FloorDiv: ast.Mod}
OPERATOR_SWAPS |= dict(OPERATOR_PAIRS) | {second: first for first, second in OPERATOR_PAIRS}


class Mutant(NamedTuple):
    path: Path  # relative to the repository root
    original: ast.AST
    replacement: ast.AST

    def __str__(self):
        location = f"{self.path}:{self.original.lineno}:{self.original.col_offset + 1}"
        return f"{location}: {ast.unparse(self.original)}  ->  {ast.unparse(self.replacement)}"

    def apply_to_source(self, source):
        """Return the bytes `source` with the range of `original` replaced."""
        node, lines = self.original, source.splitlines(keepends=True)
        text = ast.unparse(self.replacement)
        text = f"({text})" if isinstance(node, ast.expr) else text
        prefix = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        suffix = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
        return prefix + text.encode() + suffix


def replace_fields(node, **fields):
    replacement = copy(node)
    vars(replacement).update(fields)
    return replacement


def generate_replacements(node):
    """Yield an (original, replacement) pair for each mutation site of `node`."""
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in OPERATOR_SWAPS:
            yield node, replace_fields(node, op=OPERATOR_SWAPS[type(op)]())
        case ast.Compare(ops=ops):
            for index, op in enumerate(ops):
                swapped_ops = [*ops[:index], OPERATOR_SWAPS[type(op)](), *ops[index + 1 :]]
                yield node, replace_fields(node, ops=swapped_ops)
        case ast.UnaryOp(op=ast.USub() | ast.Not()):
            yield node, node.operand
        case ast.Constant(value=float(value)):
            yield node, ast.Constant(value * CONSTANT_FACTOR or 1.0)
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            yield node, ast.Constant(max(int(value * CONSTANT_FACTOR), value + 1))
        case ast.If(test=condition) | ast.IfExp(test=condition) | ast.While(test=condition):
            yield condition, ast.UnaryOp(ast.Not(), condition)
        case ast.Name(id="min" | "max"):
            yield node, ast.Name("max" if node.id == "min" else "min")
    match node:
        case ast.Expr(value=ast.Call()) | ast.Assign() | ast.AugAssign() | ast.Return() | ast.Continue():
            yield node, ast.Pass()


def find_source_files(root, packages):
    patterns = (pattern for name in set(packages) for pattern in (f"{name}.py", f"{name}/**/*.py"))
    return sorted(path for pattern in patterns for path in (root / PACKAGE_DIRECTORY).glob(pattern))


def find_mutants(root, packages):
    return [
        Mutant(path.relative_to(root), original, replacement)
        for path in find_source_files(root, packages)
        for node in ast.walk(ast.parse(path.read_bytes()))
        for original, replacement in generate_replacements(node)
    ]


def copy_repository(root):
    # A compiled extension would be imported instead of the mutated source.
    ignore = shutil.ignore_patterns("__pycache__", "*.so")
    for name in (*SOURCE_ROOTS, "dbc", "tests"):
        shutil.copytree(REPOSITORY_ROOT / name, root / name, ignore=ignore)
    for name in "conftest.py", "pyproject.toml":
        shutil.copy(REPOSITORY_ROOT / name, root)


def run_python(root, arguments, timeout_s, write_bytecode=False):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(root / name) for name in SOURCE_ROOTS),
        "PYTHONDONTWRITEBYTECODE": "" if write_bytecode else "1",
        "PYTHONPYCACHEPREFIX": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": f"-x -q --tb=line -p no:cacheprovider --basetemp='{root / 'temporary'}'",
    }
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=root, env=environment, capture_output=True, text=True, timeout=timeout_s
    )


def find_test_files(root):
    """Return the test files, with the slowest last."""
    paths = [path.relative_to(root) for pattern in TEST_PATTERNS for path in (root / "tests").glob(pattern)]
    return sorted(paths, key=lambda path: (path == SIMULATOR_TESTS, path))


def check_baseline(root, packages):
    """Exit unless the unmutated copy in `root` is imported and passes. Return the duration of its tests."""
    script = "import haulsense as package; print(*package.__path__)"
    imported_path = run_python(root, ["-c", script], BASELINE_TIMEOUT_S).stdout.strip()
    if imported_path != str(root / PACKAGE_DIRECTORY):
        exit_with_error(f"haulsense is imported from {imported_path!r}, not from the copy in {root}")
    start_s = time.monotonic()
    result = run_python(
        root, ["-m", "pytest", *find_test_files(root)], BASELINE_TIMEOUT_S, write_bytecode=True
    )
    if result.returncode:
        exit_with_error(f"{result.stdout}{result.stderr}the tests fail without a mutation; fix them first")
    # Bytecode is validated by size and modification second, which a mutant can share with the original.
    for path in find_source_files(root, packages):
        shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)
    return time.monotonic() - start_s


def exit_with_error(message):
    print(message, file=sys.stderr)
    sys.exit(2)


def run_mutant(root, mutant, timeout_s):
    """Return "killed", "timeout" or "survived"."""
    path, test_files = root / mutant.path, find_test_files(root)
    # The module's own tests get a separate process, because collecting the others takes longer than they do.
    own_directory = "tests" / mutant.path.parent.relative_to(PACKAGE_DIRECTORY)
    own_files = [file for file in test_files if file.full_match(own_directory / f"test_{path.stem}*.py")]
    other_files = [file for file in test_files if file not in own_files]
    source = path.read_bytes()
    mutated_source = mutant.apply_to_source(source)
    ast.parse(mutated_source)  # a syntax error must not count as killed
    path.write_bytes(mutated_source)
    try:
        for files in filter(None, (own_files, other_files)):
            result = run_python(root, ["-m", "pytest", *files], timeout_s)
            if result.returncode in (1, 2):  # a failed test, or an exception on import
                return "killed"
            if result.returncode:
                exit_with_error(
                    f"{result.stdout}{result.stderr}pytest exited with {result.returncode}: {mutant}"
                )
    except subprocess.TimeoutExpired:
        return "timeout"
    finally:
        path.write_bytes(source)
    return "survived"


def count_survivors(root, mutants, job_count, timeout_s):
    """Run `mutants` in `job_count` copies of `root`, and print each one that no test failed on."""
    idle_roots = SimpleQueue()
    for index in range(job_count):
        idle_roots.put(shutil.copytree(root, root.with_name(f"job-{index}")))

    def run_in_idle_root(mutant):
        job_root = idle_roots.get()
        try:
            return run_mutant(job_root, mutant, timeout_s)
        finally:
            idle_roots.put(job_root)

    survivor_count = 0
    with ThreadPoolExecutor(job_count) as executor:
        for mutant, outcome in zip(mutants, executor.map(run_in_idle_root, mutants), strict=True):
            survivor_count += outcome == "survived"
            if outcome != "killed":
                print(f"{outcome}: {mutant}", flush=True)
    return survivor_count


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--packages", nargs="+", default=["adhesion"], choices=MUTABLE_PACKAGES, help="the source to mutate"
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the random sample")
    parser.add_argument("--count", type=int, default=120, help="number of mutants")
    parser.add_argument(
        "--jobs", type=int, default=os.process_cpu_count(), help="number of parallel processes"
    )
    options = parser.parse_args()
    if min(options.count, options.jobs) < 1:
        parser.error("--count and --jobs must be at least 1")
    with tempfile.TemporaryDirectory(prefix="haulsense-mutation-") as directory_name:
        root = Path(directory_name).resolve() / "baseline"
        copy_repository(root)
        population = find_mutants(root, options.packages)
        mutants = random.Random(options.seed).sample(population, min(options.count, len(population)))
        print(f"Testing {len(mutants)} of {len(population)} mutants, seed {options.seed}", flush=True)
        duration_s = check_baseline(root, options.packages)
        print(f"The unmutated copy passes in {duration_s:.0f} s", flush=True)
        killed_count = len(mutants) - count_survivors(
            root, mutants, options.jobs, TIMEOUT_FACTOR * duration_s
        )
    score_pct = 100 * killed_count / len(mutants)
    print(f"Killed {killed_count} of {len(mutants)}: {score_pct:.1f} % (minimum {MIN_SCORE_PCT} %)")
    return int(score_pct < MIN_SCORE_PCT)


if __name__ == "__main__":
    sys.exit(main())
