"""A pytest plugin that gives tests their default markers. tests.mk selects tests by marker.

A test with no marker runs in `scripts/test`: in parallel, in the sanitized build.
A marker in a test's own file overrides the opposite marker from DEFAULT_MARKERS.
"""

from fnmatch import fnmatchcase

import pytest

OPPOSITE_MARKERS = [("quick", "slow"), ("plain_only", "sanitized"), ("serial", "parallel")]

# By file, then by a glob pattern for the test's name. Of two opposite markers, the later wins.
DEFAULT_MARKERS = {
    "test_archive.py": {"*": "quick"},
    "test_arm.py": {"*": "quick"},
    "test_bounds.py": {"test_bad_bounds_*": "quick", "*snapshot*": "quick"},
    "test_checksums.py": {"test_a_flipped_bit_*": "plain_only", "*flipped*recorded*": "sanitized"},
    "test_commands.py": {
        "*": "quick",
        "test_every_example_in_help_runs": "slow plain_only",
        "test_a_decimal_comma_*": "slow plain_only",
    },
    "test_control.py": {"*": "quick"},
    "test_dbx.py": {"*": "quick"},
    "test_diagnosis.py": {"test_a_convoy_*": "quick", "test_a_chain_*": "quick"},
    "test_experiments.py": {
        "*": "quick",
        "test_a_kill_*": "slow",
        "test_a_full_disk": "slow",
        "test_a_file_size_limit": "slow",
    },
    "test_exports.py": {"*": "quick"},
    "test_import.py": {"*": "quick"},
    "test_install.py": {
        "*": "plain_only",
        "test_completion*bash*": "sanitized",
        "test_the_man_page_*": "sanitized",
    },
    "test_java.py": {
        "test_classes_that_are_unloaded_*": "plain_only",
        "test_classes_that_are_unloaded_*+UsePerfData*": "sanitized serial",
        "test_collections_that_unload_nothing_*": "plain_only",
    },
    "test_jit.py": {"test_node_keeps_its_names_*": "plain_only"},
    "test_kernels.py": {
        "test_states_without_*": "plain_only",
        "test_stacks_without_*": "plain_only",
        "test_running_time_*": "plain_only",
        "test_stacks_without_*schedstat sched*": "full",
        "test_running_time_*schedstat sched*": "full",
    },
    "test_launch.py": {"test_exit_statuses": "quick", "test_it_keeps_its_input_*": "quick"},
    "test_limits.py": {"*5000000 values*": "plain_only"},
    "test_manual.py": {"test_example*": "plain_only", "test_every_link_*": "quick"},
    "test_names.py": {"test_a_library_loaded_in_anothers_place*": "plain_only serial"},
    "test_numbers.py": {
        "*": "plain_only",
        "test_a_server_is_not_starved_*": "serial",
        "test_shares_match_*": "serial",
        "test_a_new_thread_is_found_*": "sanitized",
        "test_a_stop_that_comes_*": "sanitized",
        "test_all_seven_states": "sanitized",
        "test_awkward_and_changing_names": "sanitized",
        "test_blocked_threads_are_never_woken": "sanitized",
        "test_the_budget_lowers_the_rate_*": "sanitized",
        "test_time_in_which_dwell_is_starved_*": "sanitized",
    },
    "test_page.py": {
        "test_selections_*True*": "plain_only",
        "test_dragging_*": "plain_only",
        "test_grouped_threads_*": "plain_only",
        "test_an_option_*": "quick",
        "test_the_root_is_*": "quick",
    },
    "test_prompt.py": {"*": "quick"},
    "test_relief.py": {
        "*": "plain_only",
        "test_frequent_system_calls_*": "serial",
        "test_nor_do_they_*": "serial",
        "test_threads_that_hand_work_on_*": "serial",
        "test_and_so_they_do_*": "serial",
        "*crowd*": "serial",
        "test_a_wait_that_lasts_*": "sanitized",
        "test_no_spared_thread_*": "sanitized",
        "test_reports_say_when_*": "sanitized",
    },
    "test_reports.py": {"*": "quick both_builds"},
    "test_source.py": {"*": "quick"},
    "test_stacks.py": {
        "test_agreement_with_*": "plain_only",
        "test_a_new_threads_first_instructions": "plain_only",
        "test_blocked_threads_in_frame_pointer_builds*clang*": "plain_only",
        "test_every_build_gives_the_same_chain*clang*": "plain_only",
        "test_every_instruction_of_stubs_*mold*": "plain_only",
    },
    "test_tiers.py": {"*": "quick plain_only"},
    "test_tracing.py": {"test_event_totals_agree_*": "plain_only"},
    "test_triggers.py": {"*": "quick"},
    "test_units.py": {"*": "quick both_builds"},
    "test_unnoticed.py": {
        "*": "plain_only",
        "test_torture_one_at_a_time*": "serial",
        "test_torture_one_at_a_time*signals*": "sanitized both_builds",
        "test_torture_all_at_once_*transfers*": "sanitized both_builds",
        "test_torture_all_at_once_*waits*": "sanitized both_builds",
        "test_torture_all_at_once_*async*": "sanitized",
        "test_torture_fails_without_*": "serial",
        "test_a_process_whose_first_thread_*": "sanitized",
        "test_a_long_write_holds_*": "sanitized",
        "test_a_timeout_keeps_its_length": "sanitized",
        "test_a_vfork_parent_*": "sanitized",
        "test_a_thread_that_submits_long_reads_*": "sanitized",
        "test_programs_that_exec_each_other*150*": "sanitized",
        "test_stop_and_cont_*": "sanitized",
        "test_the_kernels_workers_*auto*": "sanitized",
    },
}


def get_default_markers(file_name, test_name):
    """The default markers of a test, later patterns first."""
    patterns = reversed(DEFAULT_MARKERS.get(file_name, {}).items())
    return [
        marker
        for pattern, markers in patterns
        if fnmatchcase(test_name, pattern)
        for marker in markers.split()
    ]


@pytest.hookimpl(tryfirst=True)  # before -m is evaluated
def pytest_collection_modifyitems(items):
    for item in items:
        for marker in get_default_markers(item.path.name, item.name):
            pair = next((pair for pair in OPPOSITE_MARKERS if marker in pair), [marker])
            if not any(item.get_closest_marker(name) for name in pair):
                item.add_marker(marker)
