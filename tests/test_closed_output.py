"""A long-running command ends when its output has no reader, as under `| head -1`."""

import pytest
from harness import rows, start_dwell


def read_one_line(*arguments, **options):
    """Returns the exit status and the standard error."""
    with start_dwell(*arguments, **options) as process:
        try:
            assert process.stdout.readline()
            process.stdout.close()
            return process.wait(timeout=20), process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize(
    "script",
    [
        "when every 20ms { echo a }; wait",
        "when every 20ms { pmp }; wait 1h",
        "when every 20ms { echo a > /dev/stdout }; wait; wait",
        "when every 20ms { echo a }; record",
        "states 20ms",
        "echo a; summary -p {pid} -d 1h",
        "echo a; pmp -p {pid} -i 100000 -s 1",
    ],
)
def test_a_wait_ends_without_an_error(spinner, script):
    status, errors = read_one_line("-c", script.replace("{pid}", str(spinner.pid)), spinner.pid)
    assert status == 0, errors


def test_a_trigger_whose_unix_command_gets_sigpipe_ends_the_wait(spinner):
    status, errors = read_one_line("-c", "when every 20ms { echo a | cat }; wait", spinner.pid)
    assert status == 1 and "failed" in errors


def test_later_commands_still_save_the_experiment(spinner):
    script = "collect on; when every 50ms { echo a }; wait; save kept.dwell"
    assert read_one_line("-c", script, spinner.pid)[0] == 0
    assert rows("header", "-e", "kept.dwell")[0]["duration"] > 0


def test_triggers_that_write_only_files_go_on(spinner):
    script = "echo a; collect on; when every 50ms { echo a >> log }; wait 0.5"
    assert read_one_line("-c", script, spinner.pid)[0] == 0
    assert rows("header", "-e", "test.1.dwell")[0]["duration"] > 0.4
