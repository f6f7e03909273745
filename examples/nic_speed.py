"""Plots step time against NIC speed for two plans: python nic_speed.py [nic-speed.png]. Needs matplotlib."""

import sys

from matplotlib.figure import Figure

import shardline

SPEEDS = [25, 50, 100, 200, 400, 800]  # Gb/s per GPU
JOB = {"gpus": 256, "seq": 8192, "global_batch": 256}
PLANS: dict[str, dict[str, object]] = {
    "Megatron, tp 8 and pp 4": {"tp": 8, "pp": 4, "sp": True, "zero": 1},
    "FSDP": {"framework": "fsdp", "zero": 3, "recompute": "full"},
}

figure = Figure(layout="constrained")
axes = figure.subplots()
for name, plan in PLANS.items():
    scenario = {"model": "llama3-70b", "plan": JOB | plan}
    results = [
        shardline.estimate(scenario, cluster={"base": "h100", "node_gbit_per_s": 8 * speed})
        for speed in SPEEDS
    ]
    seconds = [result["step"]["seconds"] for result in results]
    print(f"{name}:", *(f"{step:.2f}" for step in seconds))
    axes.plot(SPEEDS, seconds, marker="o", label=name)
axes.set_xscale("log")
axes.set_xticks(SPEEDS, [str(speed) for speed in SPEEDS])
axes.minorticks_off()
axes.set(xlabel="NIC speed per GPU (Gb/s)", ylabel="step (s)", ylim=0, title="Llama 3 70B on 256 H100s")
axes.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "nic-speed.png")
