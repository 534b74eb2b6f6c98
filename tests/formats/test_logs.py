import os
import stat
import zipfile

import numpy as np
import pytest

from mifi.formats import delimited, logs, sources
from mifi.formats.logged import Reading
from mifi.formats.sources import FormatError
from tests.formats.log_files import (
    ATC_HEADER,
    GYM_NAME,
    atc_log,
    gym_log,
    monitor_log,
    phase_path,
    read,
    read_one,
    run_rewards,
    write,
    write_experiments,
    zip_of,
)

DURATIONS = "percentage,lofi-duration,hifi-duration\n"


def test_an_experiment_folder_gives_each_run_with_its_phases_joined(tmp_path):
    write_experiments(tmp_path, ["PPO", "SAC"], [0, 60, 100], [42, 43], episodes=10)
    phase_path(tmp_path / "ATC_RL.43", "LoFi", "SAC", 0.0).unlink()
    runs, reading = read(tmp_path)
    assert len(runs) == 12
    for (algorithm, percent, seed, variant), run in runs.items():
        assert variant == "base"
        assert run.episodes["reward"].tolist() == run_rewards(10, algorithm, int(percent), seed)
        assert run.episodes["step"].tolist() == list(range(150, 1501, 150))
        assert run.lofi_episodes == percent / 10
        assert run.train_seconds == {0: 20, 60: 3 + 8, 100: 5}[percent]
    assert not reading.notices
    assert set(reading.skipped.values()) == {"No episodes under the header."}


def test_a_clusters_folder_has_no_seed_unless_it_is_given(tmp_path):
    write(phase_path(tmp_path / "ATC_RL", "HiFi", "TD3", 0.0), atc_log([-1.0]))
    assert list(read(tmp_path)[0]) == [("TD3", 0, None, "base")]
    runs, reading = read(tmp_path / "ATC_RL/HiFi-TD3", seed=7, algorithm="ppo")
    assert list(runs) == [("TD3", 0, 7, "base")]
    assert "algorithm that was given is not used for 1 of the 1 runs" in reading.notices[0]


def test_full_is_the_whole_budget_in_that_simulator(tmp_path):
    root = tmp_path / "ATC_RL.1"
    for phase, percent in (("LoFi", "full"), ("HiFi", "full"), ("LoFi", 100.0)):
        write(phase_path(root, phase, "SAC", percent), atc_log([-1.0, -2.0]))
    write(root / "baseline/HiFi-SAC/run_2/SAC_full/logs/results.csv", atc_log([-1.0]))
    write(root / "SAC_ts.csv", DURATIONS.replace(",", ";") + "full;10,5;70,5\n100.0;;\n")
    assert {key: (r.lofi_episodes, r.train_seconds) for key, r in read(root)[0].items()} == {
        ("SAC", 0, 1, "base"): (0, 70.5),
        ("SAC", 0, 2, "base"): (0, None),
        ("SAC", 100, 1, "base"): (2, None),
        ("SAC", 100, 1, "full"): (2, 10.5),
    }


def test_a_run_that_lacks_a_phase_or_a_duration_has_no_time(tmp_path):
    write_experiments(tmp_path, ["SAC"], [20, 60], [1], episodes=10)
    phase_path(tmp_path / "ATC_RL.1", "HiFi", "SAC", 60.0).unlink()
    write(tmp_path / "ATC_RL.1/SAC_ts.csv", DURATIONS + "20.0,1.5,\n60.0,3.5,8.5\n")
    runs, reading = read(tmp_path)
    assert [run.train_seconds for run in runs.values()] == [None, None]
    (notice,) = reading.notices
    assert "SAC_60.0/logs/results.csv: this run's HiFi log is missing" in notice


def per_step(*lengths):
    """The number rises on an episode's last row. Each step of episode n earns -n - 0.5."""
    rows = [
        (n + (i == size), -n - 0.5) for n, size in enumerate(lengths) for i in range(1, size + 1)
    ]
    return ATC_HEADER + "".join(f"{step},{n},{r}\n" for step, (n, r) in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("text", "steps", "sums", "notice"),
    [
        (per_step(3, 3, 3), [3, 6, 9], [-1.5, -4.5, -7.5], ""),
        (per_step(3, 1, 2), [3, 4, 6], [-1.5, -1.5, -5], ""),
        (per_step(3, 3) + "7,2,-9\n8,2,-9\n", [3, 6], [-1.5, -4.5], "line 8: dropped the steps"),
        (per_step(3, 1, 4)[:-5], [3, 4], [-1.5, -1.5], "never ends (3 in all)"),
        (per_step(3) + "4,1,-9\n1,0,-1\n2,1,-2\n", [3, 6], [-1.5, -3], "line 5: dropped"),
        (atc_log([-1, -2]) + "150,1,-3\n", [150, 300, 450], [-1, -2, -3], "line 4: the counters"),
        (atc_log([-1, -2]) + "400,1,-3\n", [150, 300, 400], [-1, -2, -3], "line 4: the counters"),
        (atc_log([-1]) + "600,4,-3\n", [150, 600], [-1, -3], "are skipped (2 in all)"),
    ],
)
def test_older_logs_are_summed_and_restarts_counted_on(text, steps, sums, notice, tmp_path):
    write(phase_path(tmp_path, "HiFi", "PPO", 0.0), text)
    write(phase_path(tmp_path, "LoFi", "PPO", 0.0), per_step(1))
    episodes, notices = read_one(tmp_path)
    assert episodes == {"step": steps, "reward": sums}
    assert notice in notices[-1] if notice else not notices


def test_an_older_log_with_steps_missing_is_refused(tmp_path):
    with pytest.raises(FormatError, match="line 3: steps are missing"):
        read(write(tmp_path / "results.csv", per_step(4, 4).replace("2,0,-0.5\n", "")))


def test_bluesky_gym_environments_are_never_averaged(tmp_path):
    write(tmp_path / "SectorCREnv-v0" / GYM_NAME, gym_log([-10.0, -20.0]))
    descent = "timesteps,episodes,total_reward,final_altitude\n40,1,-3.5,12.0\n"
    write(tmp_path / "DescentEnv-v0/DescentEnv-v0_TQC.csv", descent)
    runs, _ = read(tmp_path)
    assert set(runs["TQC", 0, None, "descentenv-v0"].episodes) == {
        "step",
        "reward",
        "final_altitude",
    }
    sector = runs["SAC", 0, None, "sectorcrenv-v0"].episodes
    assert sector["intrusion_steps"].tolist() == [1, 2]
    assert sector["mean_drift_rad"].tolist() == [0.1, 0.2]


def test_an_episode_may_lack_a_metric(tmp_path):
    text = gym_log([-10.0, -20.0]).replace("0.2,", "nan,")
    episodes, notices = read_one(write(tmp_path / GYM_NAME, text))
    assert episodes["mean_drift_rad"] == pytest.approx([0.1, float("nan")], nan_ok=True)
    assert not notices


def test_any_column_of_numbers_is_a_metric(tmp_path, monkeypatch):
    titles = "r,l,t,intrusion_steps,mean_drift_rad,Fuel (kg),is_success,seed"
    path = write(
        tmp_path / "monitor.csv", f"{titles}\n-9,5,1,8,0.1,2.5,True,3\n-5,5,2,2,0.2,1,False,3\n"
    )
    episodes, notices = read_one(path)
    assert dict(list(episodes.items())[3:]) == {
        "intrusion_steps": [8, 2],
        "mean_drift_rad": [0.1, 0.2],
        "fuel_kg": [2.5, 1],
        "is_success": [1, 0],
        "log_seed": [3, 3],
    }
    assert not notices
    monkeypatch.setattr(delimited, "MAX_FURTHER_COLUMNS", 1)
    assert "left out the columns from is_success on" in read_one(path)[1][0]


RESUMED = "-9,150,1.5\n-8,150,3\n{0}-7,150,1.4\n-6,150,2.9\n{0}-5,150,1.6\n-4,150,3.1\n"


@pytest.mark.parametrize(
    ("first", "again"), [(monitor_log([]), ""), ("", ""), (monitor_log([]), monitor_log([]))]
)
def test_a_resumed_monitor_is_read_with_or_without_headers(first, again, tmp_path):
    episodes, _ = read_one(write(tmp_path / "run.monitor.csv", first + RESUMED.format(again)))
    assert episodes["reward"] == [-9, -8, -7, -6, -5, -4]
    assert episodes["step"][-1] == 900
    assert episodes["seconds"] == pytest.approx([1.5, 3, 4.4, 5.9, 7.5, 9])


@pytest.mark.parametrize("seconds", [(6, 5, 4, 3, 2, 1), (2, 6, 1, 3, 7, 5, 8, 4)])
def test_a_monitor_that_was_sorted_by_another_column_is_refused(seconds, tmp_path):
    with pytest.raises(FormatError, match="rows are out of order"):
        read(write(tmp_path / "monitor.csv", monitor_log([(1, 5, t) for t in seconds])))


def test_the_monitors_of_a_vectorised_run_are_one_run_in_order_of_time(tmp_path):
    write(tmp_path / "ppo_seed3/0.monitor.csv", monitor_log([(1, 10, 1), (3, 30, 6)], start=100))
    write(tmp_path / "ppo_seed3/1.monitor.csv", monitor_log([(2, 20, 0.5), (4, 5, 5)], start=102))
    write(tmp_path / "ppo_seed3/eval.monitor.csv", monitor_log([(9, 10, 1)]))
    write(tmp_path / "ppo_seed4/monitor.csv", monitor_log([(9, 10, 1)]))
    runs, _ = read(tmp_path)
    assert set(runs) == {
        ("PPO", None, 3, "base"),
        ("PPO", None, 3, "eval"),
        ("PPO", None, 4, "base"),
    }
    run = runs["PPO", None, 3, "base"]
    assert {name: values.tolist() for name, values in run.episodes.items()} == {
        "reward": [1, 2, 3, 4],
        "step": [10, 30, 60, 65],
        "seconds": [1, 2.5, 6, 7],
    }
    assert (run.train_seconds, run.simulator, run.lofi_episodes) == (7, "", 0)
    assert len(read(tmp_path, seed=1, algorithm="A2C")[0]) == 3


def test_numbered_monitors_that_ran_one_after_the_other_are_two_runs(tmp_path):
    for seed in (42, 43):
        write(tmp_path / f"{seed}.monitor.csv", monitor_log([(seed, 10, 5)], start=10 * seed))
    with sources.open_path(tmp_path) as source:
        runs = list(logs.read_logs(Reading(source)))
    assert [(run.episodes["reward"].tolist(), run.train_seconds) for run in runs] == [
        ([42], 5),
        ([43], 5),
    ]


def test_stable_baselines3s_own_monitor_is_read(tmp_path):
    from stable_baselines3.common.monitor import ResultsWriter

    for appending in (False, True):
        header = {"t_start": 1.5, "env_id": "None"}
        writer = ResultsWriter(str(tmp_path), header, ("note",), override_existing=not appending)
        for seconds in (2.5, 4.0):
            writer.write_row({"r": -seconds, "l": 7, "t": seconds, "note": "two,\nlines"})
        writer.close()
    episodes, (left_out, notice) = read_one(tmp_path)
    assert "note should be a number" in left_out
    assert episodes == {
        "step": [7, 14, 21, 28],
        "reward": [-2.5, -4, -2.5, -4],
        "seconds": [2.5, 4, 6.5, 8],
    }
    assert "t starts again" in notice


def test_progress_csv_points_to_the_monitor_file(tmp_path):
    path = write(tmp_path / "progress.csv", "rollout/ep_rew_mean,time/total_timesteps\n-3.5,100\n")
    with pytest.raises(FormatError, match=r"rolling means, not episodes.*monitor\.csv"):
        read(path)


def test_other_files_are_listed_and_never_opened(tmp_path):
    members = {f"logs/{GYM_NAME}": gym_log([-1.0]), "logs/other.csv": "a,b\n1,2\n"}
    unread = ["logs/model.zip", "logs/buffer.pkl", "logs/notes.md", f"__MACOSX/logs/._{GYM_NAME}"]
    path = zip_of(tmp_path / "a.zip", members | dict.fromkeys(unread, "SOUND"), zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"SOUND", b"WRONG"))  # a read would fail its CRC
    runs, reading = read(path)
    assert len(runs) == 1
    assert set(reading.skipped) == {"logs/other.csv", *unread}


def test_links_and_pipes_in_a_folder_are_skipped(tmp_path):
    log = write(tmp_path / GYM_NAME, gym_log([-1.0]))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "again.csv").symlink_to(log)
    os.mkfifo(tmp_path / "pipe.csv")
    assert set(read(tmp_path)[1].skipped) == {"loop", "again.csv", "pipe.csv"}


def link():
    info = zipfile.ZipInfo("link.csv")
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../log.csv": ""}, "leads outside"),
        ({"/log.csv": ""}, "leads outside"),
        ({"C:\\log.csv": ""}, "leads outside"),
        ({link(): "elsewhere.csv"}, "a symbolic link"),
        ({"a/log.csv": "", "a\\log.csv": ""}, "holds a/log.csv twice"),
        ({"log.csv": ATC_HEADER + "\n" * 2**24}, "over the limit of 200 times its own size"),
        ({"policy.pth": "", "data": ""}, "holds no episodes"),
    ],
)
def test_an_unsound_zip_is_refused(members, message, tmp_path):
    with pytest.raises(FormatError, match=rf"a\.zip: .*{message}"):
        read(zip_of(tmp_path / "a.zip", members))


def test_a_damaged_zip_is_refused(tmp_path):
    path = zip_of(tmp_path / "a.zip", {GYM_NAME: gym_log([-1.5] * 400)}, zipfile.ZIP_STORED)
    data = path.read_bytes()
    path.write_bytes(data.replace(b"-1.5", b"-2.5", 1))
    with pytest.raises(FormatError, match="is damaged in the zip"):
        read(path)
    path.write_bytes(data[:-30])
    with pytest.raises(FormatError, match="is not a zip, or is cut short"):
        read(path)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (sources, "MAX_FILES", "1 files"),
        (sources, "MAX_UNPACKED_BYTES", "GiB"),
        (delimited, "MAX_ROWS", "1 rows"),
        (logs, "MAX_RUN_EPISODES", "1 episodes in a run"),
        (logs, "MAX_EPISODES", "1 episodes"),
        (logs, "MAX_RUNS", "1 runs"),
    ],
)
def test_each_limit_is_stated_when_it_is_passed(module, limit, message, tmp_path, monkeypatch):
    write_experiments(tmp_path, ["SAC"], [0], [1, 2], episodes=3)
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(FormatError, match=rf"limit of .*{message}$"):
        read(tmp_path)


def read_monitors(root, folders):
    for reward, folder in enumerate(folders):
        write(root / folder / "monitor.csv", monitor_log([(reward, 20, 0.5)]))
    runs, reading = read(root)
    return {variant for *_, variant in runs}, reading.notices


@pytest.mark.parametrize(
    "folders",
    [
        ["SAC_20.0", "SAC_60.0"],
        ["ppo_64_64", "ppo_128_64"],
        ["32/64", "64/32"],
        [f"{name}{'x' * 70}" for name in "ab"],
        [f"{'x' * 40}{name}{'x' * 70}" for name in "ab"],
    ],
)
def test_different_settings_never_share_a_variant(tmp_path, folders):
    variants, notices = read_monitors(tmp_path, folders)
    assert (len(variants), notices) == (2, [])


@pytest.mark.parametrize("stem", ["PPO_", "ppo/Pendulum-v1_"])
def test_numbered_folders_are_repeats_and_a_notice_says_so(tmp_path, stem):
    variants, (notice,) = read_monitors(tmp_path, [f"{stem}1", f"{stem}2"])
    assert variants == {"base"}
    assert f"{stem}2/monitor.csv, are averaged" in notice


@pytest.mark.parametrize(("name", "advice"), [("a.xlsx", "as CSV"), ("a.tar.gz", "unpack it")])
def test_a_workbook_or_a_tarball_is_refused_with_advice(tmp_path, name, advice):
    with pytest.raises(FormatError, match=advice):
        read(
            zip_of(tmp_path / "a.xlsx", {"a.xml": ""})
            if "xls" in name
            else write(tmp_path / name, "?")
        )


def test_folders_that_are_nested_too_deep_are_refused(tmp_path):
    folders = [tmp_path / ("d/" * depth) for depth in range(1, 1201)]
    try:
        for folder in folders:
            folder.mkdir()
        with pytest.raises(FormatError, match="d: holds folders nested over 100 deep"):
            read(folders[0])
    finally:  # `rmtree` recurses too
        for folder in reversed(folders):
            folder.rmdir()
    with pytest.raises(FormatError, match=r"a\.zip: holds folders nested over 100 deep"):
        read(zip_of(tmp_path / "a.zip", {"d/" * 1200 + GYM_NAME: gym_log([-1.0])}))


def test_a_zip_whose_table_of_contents_is_too_long_is_refused(tmp_path):
    names = [f"{number:060000}" for number in range(600)]
    with pytest.raises(FormatError, match="table of contents over the limit of 32 MiB"):
        read(zip_of(tmp_path / "a.zip", dict.fromkeys(names, "")))


def monitor_with(path, **columns):
    """Two episodes, with these `info_keywords`."""
    rows = zip([-1.5, -2.5], [10, 20], [0.5, 1.5], *columns.values(), strict=True)
    return write(path, monitor_log(rows).replace("r,l,t", ",".join(["r,l,t", *columns])))


def test_a_monitors_own_columns_come_before_those_of_info(tmp_path):
    info = {"timesteps": [1, 2], "episode": [1, 2], "reward": [7, 8], "T": [300, 301]}
    episodes, _ = read_one(monitor_with(tmp_path / "monitor.csv", **info))
    assert (episodes["step"], episodes["reward"]) == ([10, 30], [-1.5, -2.5])
    assert (episodes["log_reward"], episodes["t"]) == ([7, 8], [300, 301])
    with pytest.raises(FormatError, match="two columns t"):
        read_one(write(tmp_path / "monitor.csv", "R,L,T,t\n-1.5,10,0.5,300\n"))


@pytest.mark.parametrize(
    "info",
    [
        {"cost": [1, 2], "cost+": [3, 4], "cost-": [5, 6]},
        {"cost-": [5, 6], "cost+": [3, 4], "cost": [1, 2]},
        {"cost": [1, 2], "cost+": ["", ""], "cost-": [5, 6]},
        {"cost": [1, 2], "cost+": ["n/a", 4], "cost-": [5, 6]},
    ],
)
def test_columns_of_one_plain_name_are_told_apart_alike_in_every_log(tmp_path, info):
    episodes, notices = read_one(monitor_with(tmp_path / "monitor.csv", **info))
    assert (episodes["cost"], episodes["log_log_cost"]) == ([1, 2], [5, 6])
    assert "cost- is the metric log_log_cost" in notices[-1]


def test_a_metric_outlasts_an_infinity_and_a_title_of_signs(tmp_path):
    info = {"gap": ["inf", 2.5], "low": [1, "-Infinity"], "%": [3, 4]}
    episodes, _ = read_one(monitor_with(tmp_path / "monitor.csv", **info))
    np.testing.assert_equal([episodes["gap"], episodes["low"]], [[np.nan, 2.5], [1, np.nan]])
    assert episodes["unnamed"] == [3, 4]
