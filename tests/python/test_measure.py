"""The PyTorch part, on the CPU. It is plain Python, so any interpreter with PyTorch can run it."""

import json
import subprocess
import sys

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from shardline.measure import kernels, run
from shardline.measure.timing import Clock

MODEL = {"layers": 4, "hidden": 128, "heads": 4, "kv_heads": 2, "ffn": 384, "vocab": 256, "gated": True}
PLAN = {
    "gpus": 16,
    "tp": 2,
    "sp": True,
    "pp": 2,
    "cp": 2,
    "cp_comm": "all_gather",
    "zero": 1,
    "seq": 512,
    "global_batch": 8,
}
EXPERTS = {"moe": {"experts": 4, "top_k": 2, "expert_ffn": 192}}


def shardline(module, *words):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, words)], capture_output=True, text=True, check=False
    )


@pytest.fixture
def scenario(tmp_path):
    path = tmp_path / "scenario.json"
    path.write_text(json.dumps({"model": MODEL | EXPERTS, "cluster": "h100", "plan": PLAN | {"ep": 2}}))
    return path


def test_every_kind_of_op_is_timed_and_no_cpu_time_passes_for_a_gpus(scenario, tmp_path):
    output = tmp_path / "ops.json"
    done = shardline("shardline.measure", scenario, "--device=cpu", "--seconds=0.001", "--output", output)
    assert done.returncode == 0, done.stderr
    assert "Measured on a CPU" in done.stdout
    saved = json.loads(output.read_text())
    assert all(op["sustained_seconds"] > 0 for op in saved["ops"])
    assert {op["kind"] for op in saved["ops"]} == {"product", "attention", "norm", "update", "collective"}
    collectives = {op["collective"] for op in saved["ops"] if op["kind"] == "collective"}
    assert collectives == {"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send_recv"}
    assert "predicted" not in output.read_text()

    report = json.loads(shardline("shardline", "validate", "ops", "--from", output, "--json").stdout)
    assert report["layers"]["predicted_peak_bytes"] == pytest.approx(report["layers"]["peak_bytes"], rel=0.1)
    assert "timed on a CPU" in shardline("shardline", "calibrate", output, "--cluster=h100").stderr

    # Only the label keeps it from the fit: the form is right.
    saved["device"] |= {"platform": "cuda", "processors": 132}
    output.write_text(json.dumps(saved))
    fitted = json.loads(shardline("shardline", "calibrate", output, "--cluster=h100", "--json").stdout)
    assert [level["level"] for level in fitted["levels"]] == ["kernels", "attention", "nvlink"]


@pytest.mark.parametrize("layout", ["forward", "input_gradient", "weight_gradient"])
def test_a_products_operands_lie_as_autograd_has_them(layout):
    tokens, inputs, outputs = 8, 16, 32
    x, weight = (torch.randn(rows, inputs, requires_grad=True) for rows in (tokens, outputs))
    seen = []

    class Products(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func is torch.ops.aten.mm.default:
                seen.append(args)
            return func(*args, **(kwargs or {}))

    with Products():
        torch.nn.functional.linear(x, weight).backward(torch.randn(tokens, outputs))
    k = {"forward": inputs, "input_gradient": outputs, "weight_gradient": tokens}[layout]
    a, b = next(pair for pair in seen if pair[0].shape[1] == k)
    op = {"batch": 1, "m": a.shape[0], "n": b.shape[1], "k": k, "dtype": "fp32", "layout": layout}
    assert [ours[0].stride() for ours in kernels.operands(op, "cpu")] == [a.stride(), b.stride()]


def test_a_product_does_the_listed_work():
    call = kernels.product(
        {"batch": 3, "m": 8, "n": 16, "k": 32, "dtype": "bf16", "layout": "forward"}, "cpu"
    )
    with FlopCounterMode(display=False) as counter:
        call()
    assert counter.get_total_flops() == 2 * 3 * 8 * 16 * 32


def test_the_peak_is_of_what_lives_at_once():
    def call():
        kept = torch.empty(1000, dtype=torch.uint8)
        for _ in range(3):
            torch.empty(5000, dtype=torch.uint8)
        del kept

    assert Clock("cpu").peak_bytes(call) == 6000


def test_an_op_that_cannot_run_loses_only_itself():
    product = {"kind": "product", "batch": 1, "m": 16, "n": 16, "k": 16, "layout": "forward"}
    listed = {"ops": [product | {"dtype": "nvfp4"}, product | {"dtype": "fp32"}]}
    saves = []
    run.measure(listed, "cpu", 1, 0.001, lambda: saves.append(json.dumps(listed)))
    assert "nvfp4" in listed["ops"][0]["error"]
    assert listed["ops"][1]["burst_seconds"] > 0
    assert len(set(saves)) == 2


def test_nothing_is_replaced_and_the_cpu_is_never_taken_unasked(scenario, tmp_path):
    before = scenario.read_text()
    assert shardline("shardline.measure", scenario, "--output", scenario).returncode == 2
    assert scenario.read_text() == before
    wrong = shardline("shardline.measure", scenario, "--tp", 3, "--output", tmp_path / "ops.json")
    assert (wrong.returncode, "tp" in wrong.stderr) == (2, True)
    if not torch.cuda.is_available():
        assert shardline("shardline.measure", scenario, "--output", tmp_path / "ops.json").returncode == 3
    assert not (tmp_path / "ops.json").exists()
