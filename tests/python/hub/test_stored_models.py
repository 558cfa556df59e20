"""`vinostream models`, and the housekeeping in the cache of packed weights."""

import os
import shutil
import time
from pathlib import Path

import pytest
import vinostream as vs
from huggingface_hub import constants
from typer.testing import CliRunner
from vinostream import cli

DAY = 86400
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VINOSTREAM_CACHE", str(tmp_path / "packed"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    (tmp_path / "packed").mkdir()
    return tmp_path / "packed"


def put_in_hub_cache(model_id, files):
    repository = os.path.join(constants.HF_HUB_CACHE, f"models--{model_id.replace('/', '--')}")
    for part in "blobs", "refs", f"snapshots/{COMMIT}":
        os.makedirs(f"{repository}/{part}")
    with open(f"{repository}/refs/main", "w") as file:
        file.write(COMMIT)
    for path in files:
        shutil.copy(path, f"{repository}/blobs")
        os.symlink(f"../../blobs/{path.name}", f"{repository}/snapshots/{COMMIT}/{path.name}")
    return repository


def old_weights(cache, number, days, size=1_000_000):
    path = cache / f"{number:019}-int8-dot.weights"
    path.write_bytes(bytes(size))
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


def models(*arguments):
    return CliRunner().invoke(cli.app, ["models", *map(str, arguments)])


def reply(llm):
    return llm.generate([5, 6, 7], max_new_tokens=5).tokens


def test_the_list_has_sizes_and_last_use_and_no_model_of_another_program(babbler_folder, tmp_path, cache):
    assert models("list").stdout.count("\n") == 1
    put_in_hub_cache("owner/babbler", babbler_folder.iterdir())
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    put_in_hub_cache("owner/resnet", [tmp_path / "config.json"])
    vs.LLMPipeline("owner/babbler").close()
    (packed,) = cache.glob("*.weights")
    unknown = old_weights(cache, 1, days=400)
    _, first, second = (line.split() for line in models("list").stdout.splitlines())
    download = sum(path.stat().st_size for path in babbler_folder.iterdir())
    assert first[:5] == ["owner/babbler", f"{download / 1e6:.1f}", "MB", f"{packed.stat().st_size / 1e6:.1f}", "MB"]
    assert time.mktime(time.strptime(" ".join(first[5:7]), "%Y-%m-%d %H:%M")) == pytest.approx(time.time(), abs=600)
    assert (second[0], second[-1]) == (unknown.name, "int8-dot")


def test_removing_a_model_spares_its_fork_and_a_process_that_has_it_loaded(babbler_folder, cache):
    repository, fork = (put_in_hub_cache(name, babbler_folder.iterdir()) for name in ("owner/babbler", "fork/babbler"))
    with vs.LLMPipeline("owner/babbler") as first, vs.LLMPipeline("owner/babbler") as mapping:
        expected = reply(first)
        assert models("remove", "owner/babbler").exit_code == 0
        assert (os.path.exists(repository), os.path.exists(fork), list(cache.glob("*.*"))) == (False, True, [])
        assert reply(mapping) == expected
    assert "not in the cache" in str(models("remove", "owner/babbler").exception)


def test_a_folder_of_the_user_loses_only_its_packed_weights(babbler_folder, cache):
    files = sorted(babbler_folder.iterdir())
    vs.LLMPipeline(babbler_folder).close()
    assert "the packed weights of" in models("remove", f"{babbler_folder}/").stdout
    assert "never removed" in str(models("remove", babbler_folder).exception)
    assert (sorted(babbler_folder.iterdir()), list(cache.glob("*.weights"))) == (files, [])


def test_prune_removes_the_unused_and_the_orphaned_and_nothing_of_the_users(babbler_folder, tmp_path, cache):
    vs.LLMPipeline(shutil.copytree(babbler_folder, tmp_path / "gone")).close()
    shutil.rmtree(tmp_path / "gone")
    recent, _ = old_weights(cache, 1, days=29), old_weights(cache, 2, days=31)
    own = [cache / name for name in ("2024-yolo.weights", "draft.1.tmp", "model.safetensors")]
    for path in own:
        path.touch()
        os.utime(path, (0, 0))
    assert models("prune").stdout.count("Removed") == 2
    assert set(cache.glob("*.*")) == {recent, *own}
    assert models("prune", "--days", 0).exit_code == 0
    assert set(cache.glob("*.*")) == set(own)


def test_a_load_evicts_the_least_recently_used_and_never_its_own(babbler_folder, cache, monkeypatch):
    vs.LLMPipeline(babbler_folder).close()
    (own,) = cache.glob("*.weights")
    os.utime(own, (0, 0))
    newer, _ = old_weights(cache, 1, days=1), old_weights(cache, 2, days=2)
    for room, kept in (own.stat().st_size + 1_500_000, {own, newer}), (0, {own}):
        monkeypatch.setenv("VINOSTREAM_CACHE_GB", str(room / 1e9))
        vs.LLMPipeline(babbler_folder).close()
        assert set(cache.glob("*.weights")) == kept
    assert own.stat().st_atime > time.time() - DAY
    monkeypatch.setenv("VINOSTREAM_CACHE_GB", "20G")
    with pytest.raises(ValueError, match="VINOSTREAM_CACHE_GB"):
        vs.LLMPipeline(babbler_folder)


def test_a_load_removes_a_partial_file_once_its_writer_is_gone(babbler_folder, cache):
    partial = cache / f"{7:019}-int8.weights.123.tmp"
    with partial.open("wb"):
        vs.LLMPipeline(babbler_folder).close()
        assert partial.exists()
    vs.LLMPipeline(babbler_folder).close()
    assert not partial.exists()


def test_prune_removes_a_broken_off_download_but_none_in_progress_or_of_another_program(babbler_folder, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    ours, theirs = (
        Path(put_in_hub_cache(name, [folder / "config.json"]), "blobs")
        for name, folder in [("owner/ours", babbler_folder), ("owner/theirs", tmp_path)]
    )
    broken, running, foreign = ours / "a.incomplete", ours / "b.incomplete", theirs / "c.incomplete"
    for path in broken, foreign:
        path.write_bytes(bytes(1_000_000))
    with running.open("wb"):
        assert "Freed 1.0 MB" in models("prune").output
    assert [path.exists() for path in (broken, running, foreign)] == [False, True, True]
