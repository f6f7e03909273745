import html
import io
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy
import pandas
import pytest

import shardline

JOB = {"model": "gpt2", "cluster": "h100", "gpus": 16, "seq": 512, "global_batch": 32}
FLAGS = [word for key, value in JOB.items() for word in (f"--{key}", value)]

# Each of these would take minutes.
LONG_CALLS = {
    "sweep": """sweep(model="llama3-405b", cluster="h100", gpus=range(8192, 16385, 128),
                      seq=8192, global_batch=8192, exhaustive=True)""",
    "simulate": """simulate(model="deepseek-v3", cluster="h800", gpus=2048, pp=16, ep=64, split="balanced",
                    seq=4096, global_batch=61440, placement="scattered", routing="ecmp", within=5)""",
    "einsum": """einsum(",".join(chr(256 + i) + chr(256 + (i + 1) % 200) for i in range(200)),
                        [(2, 2)] * 200, effort=1000)""",
}


def test_it_is_the_installed_package(command, examples):
    assert examples.parent / "python" not in Path(shardline.__file__).parents
    assert command("--version").stdout == f"shardline {shardline.__version__}\n"
    assert Path(shardline.__file__).with_name("py.typed").exists()


def test_a_path_a_dict_and_keywords_are_one_question(command, examples):
    path = examples / "llama3-70b.json"
    scenario = json.loads(path.read_text())
    printed = json.loads(command("estimate", path, "--json").stdout)
    assert printed["parameters"]["total"] == 70_553_706_496  # transformers' count
    assert shardline.estimate(path) == printed
    assert "seconds" not in shardline.estimate(path)  # it is an inner key
    assert shardline.estimate(str(path)) == printed
    assert shardline.estimate(scenario) == printed
    assert (
        shardline.estimate(model=scenario["model"], cluster=scenario["cluster"], **scenario["plan"])
        == printed
    )
    assert shardline.estimate(scenario, seq=numpy.int64(4096), tp=None)["plan"]["seq"] == 4096


@pytest.mark.parametrize(
    ("name", "positional", "keywords", "words"),
    [
        (
            "estimate",
            [],
            JOB
            | {
                "sp": True,
                "tp": 2,
                "tokens": 1e11,
                "price": {"h100": 2.5},
                "storage_gb_per_s": 2,
                "mtbf_hours": 5e4,
            },
            [
                *FLAGS,
                "--sp",
                "--tp=2",
                "--tokens=100B",
                "--price=h100=2.5",
                "--storage-gb-per-s=2",
                "--mtbf-hours=5e4",
            ],
        ),
        (
            "sweep",
            [],
            JOB | {"tp": range(1, 3), "pp": (1, 2), "top": 3},
            [*FLAGS, "--tp=1,2", "--pp=1,2", "--top=3"],
        ),
        (
            "simulate",
            [],
            JOB | {"faults": [{"at": "rank3", "speed": 0.5}], "within": 90},
            [*FLAGS, "--faults=rank3=0.5", "--within=90%"],
        ),
        ("model", ["mixtral-8x7b"], {}, ["mixtral-8x7b"]),
        (
            "collective",
            ["all_reduce"],
            {"bytes": 1e9, "ranks": 64},
            ["all_reduce", "--bytes=1e9", "--ranks=64"],
        ),
        (
            "einsum",
            ["ab,bc,cd->ad", [(8, 64), (64, 2), (2, 32)]],
            {},
            ["ab,bc,cd->ad", "--shapes=8x64,64x2,2x32"],
        ),
    ],
)
def test_each_call_answers_as_its_command(command, name, positional, keywords, words):
    result = getattr(shardline, name)(*positional, **keywords)
    assert dict(result) == json.loads(command(name, *words, "--json").stdout)
    printed = command(name, *words)
    assert repr(result) == printed.stdout + printed.stderr.replace("shardline: ", "")


def test_a_sweeps_plan_is_a_scenario():
    found = shardline.sweep(**JOB, top=3)
    for index in (0, -1):
        assert shardline.estimate(found.scenario(index))["step"]["seconds"] == pytest.approx(
            found["plans"][index]["seconds"]
        )
    with pytest.raises(IndexError):
        found.scenario(3)


@pytest.mark.parametrize(
    ("name", "table", "by", "words"),
    [
        ("estimate", "ops", None, ["--table=ops"]),
        ("estimate", "summary", None, ["--table=summary"]),
        ("simulate", "matrix", "rank", ["--by=rank"]),
        ("simulate", "links", None, ["--table=links"]),
        ("sweep", None, None, []),
    ],
)
def test_a_table_is_the_commands_csv(command, name, table, by, words):
    result = getattr(shardline, name)(**JOB)
    printed = pandas.read_csv(
        io.StringIO(command(name, *FLAGS, *words, "--csv").stdout), keep_default_na=False
    )
    pandas.testing.assert_frame_equal(result.to_pandas(table, by=by), printed)
    pandas.testing.assert_frame_equal(pandas.DataFrame(result.table(table, by=by)), printed)


def test_pandas_is_optional():
    code = f"import sys, shardline; shardline.estimate(**{JOB}).table(); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["estimate", "sweep", "simulate"])
def test_a_notebook_shows_the_page(command, tmp_path, name):
    model = {"base": "gpt2", "name": '"></iframe><script>alert(1)</script>'}
    (tmp_path / "model.json").write_text(json.dumps(model))
    words = [tmp_path / "model.json" if word == "gpt2" else word for word in FLAGS]
    command(name, *words, "--json", "--html", tmp_path / "page.html")
    shown = getattr(shardline, name)(**JOB | {"model": model})._repr_html_()
    assert shown.count("<") == 2
    page = html.unescape(shown.split('"')[1])
    assert "<svg" in page
    assert page == (tmp_path / "page.html").read_text()
    assert shardline.model("gpt2")._repr_html_() is None


@pytest.mark.parametrize(
    "wrong", [{"tp": 5}, {"tp": 1.5}, {"dtype": "fp7"}, {"tokens": "many"}, {"framework": "no/such.json"}]
)
def test_bad_input_has_the_commands_message(command, wrong):
    ((key, value),) = wrong.items()
    with pytest.raises(shardline.Error) as caught:
        shardline.estimate(**JOB, **wrong)
    assert f"shardline: error: {caught.value}\n" == command("estimate", *FLAGS, f"--{key}={value}").stderr


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"micro_bach": 2}, 'did you mean "micro_batch"'),
        ({"tp": object()}, "is not a number, text"),
        ({"tp": [1, 2]}, "a list is not a number"),
        ({"tokens": []}, "a list is not a number"),
        ({"tp": float("nan")}, "is not a number"),
        ({"scenario": [1]}, "not a list"),
        ({"scenario": "missing.json"}, "missing.json"),
        ({"scenario": {"plan": {"tpp": 2}}}, 'did you mean "tp"'),
        ({"scenario": "\udcff"}, "not valid JSON"),
    ],
)
def test_any_bad_value_is_the_one_exception(wrong, words):
    with pytest.raises(shardline.Error, match=words):
        shardline.estimate(**JOB, **wrong)


def test_a_missing_table_is_the_one_exception():
    with pytest.raises(shardline.Error, match="memory"):
        shardline.estimate(**JOB).table("memroy")
    with pytest.raises(shardline.Error, match="has no tables"):
        shardline.model("gpt2").table()


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_lets_other_threads_run_and_stops_on_ctrl_c(name):
    # The timer's thread can send the signal only if the call has released the GIL.
    code = f"""
import os, signal, threading, shardline
signal.signal(signal.SIGINT, signal.default_int_handler)
shardline.model("gpt2")
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    shardline.{LONG_CALLS[name]}
except KeyboardInterrupt:
    print("stopped", shardline.model("gpt2")["parameters"]["total"])
"""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=30, check=False
    )
    assert (done.stdout, done.stderr) == ("stopped 124439808\n", "")


def test_progress_is_told_on_the_calling_thread_and_can_end_the_call():
    def give_up(done):
        assert threading.current_thread() is threading.main_thread()
        if 0 < done < 1:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        eval(f"shardline.{LONG_CALLS['simulate'][:-1]}, progress=give_up)")


def test_the_command_keeps_its_exit_status_and_input(command):
    assert command("estimate").returncode == 2
    scenario = '{"model": "gpt2", "cluster": "h100", "plan": {"seq": 512, "global_batch": 1}}'
    assert json.loads(command("estimate", "-", "--json", stdin=scenario).stdout)["fits"]


def test_the_example_plots_step_time_against_nic_speed(examples, tmp_path):
    done = subprocess.run(
        [sys.executable, examples / "nic_speed.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    curves = [[float(word) for word in line.split(":")[1].split()] for line in done.stdout.splitlines()]
    assert len(curves) == 2
    for seconds in curves:
        assert seconds == sorted(seconds, reverse=True)
        assert seconds[0] > 1.2 * seconds[-1]
    assert (tmp_path / "nic-speed.png").read_bytes().startswith(b"\x89PNG")
