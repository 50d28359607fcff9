"""A 1 t battery-powered excavator. One pump feeds three cylinders, and a motor swings the house."""

import numpy as np
from numba import njit

from benchmarks.faults.robots.parts import (
    Sensors,
    battery,
    friction_drift,
    lagged,
    wandering,
    warming,
)
from benchmarks.faults.robots.run import Run, active, fault_spans, postpone, streams

RATE, SUBSTEPS = 100, 10
JOINTS = ["swing", "boom", "stick", "bucket"]
FAULTS = {  # Each fault, and the channels that it is right to name.
    "tight_seal": ("stick",),  # 30% more friction in the stick's cylinder and pins.
    "leaking_piston": ("boom", "/pump.velocity"),  # It passes about a quarter of the boom's flow.
    "worn_pump": ("/pump.velocity", "/pump.current"),  # 20% less oil for each turn.
    "clogged_filter": ("/filter",),  # 30% more resistance in the return line.
    "weak_swing_motor": ("swing",),  # 20% less torque for the same current.
    "collision": ("swing", "/imu"),  # 600 N on the side of the bucket, for 0.2 s.
    "air_in_oil": (
        "/pump",
        "/filter",
        "/imu",
    ),  # The pump gulps air for 4 s: its flow flutters 30%.
    "wear": ("swing",),  # The slewing ring's friction doubles, evenly over the whole run.
}
LINKS = np.array([1.5, 0.9, 0.45])  # m
MOMENTS = np.array([110, 32, 6.0])  # kg m, of each link with those beyond it as points at its end.
INERTIA = np.array([330, 260, 55, 8.0])  # kg m2
DRY = np.array([110, 130, 90, 45.0])  # N m
VISCOUS = np.array([160, 420, 260, 90.0])  # N m s/rad
SWEPT = np.array([0, 4.5e-4, 3e-4, 1.6e-4])  # m3/rad, which is also N m/Pa.
OIL_SPRING = np.array([0, 2e5, 8e4, 2e4])  # N m/rad
DISPLACEMENT, MARGIN = 1.3e-6, 12e5  # m3/rad; Pa, which the pump keeps above the highest load.
PARKED = np.array([0, 0.5, -1.7, -0.9])


def _plan(rng, ticks):
    """For each tick: the joints' set points, the load in kg, the soil's hardness, the activity."""
    poses, loads, soils, activity = [PARKED], [0.0], [0.0], ["rest"]

    def go(label, goal, seconds=None, load=0.0, soil=0.0):
        far = np.abs(goal - poses[-1]).max()
        s = np.linspace(0, 1, int((seconds or 1 + far / rng.uniform(0.4, 0.65)) * RATE) + 1)[1:]
        poses.extend(poses[-1] + np.outer(s * s * (3 - 2 * s), goal - poses[-1]))
        loads.extend(loads[-1] + (load - loads[-1]) * s)
        soils.extend(soil * np.sin(np.pi * s))
        activity.extend([label] * len(s))

    go("rest", PARKED, 3)
    while len(poses) < ticks:
        kind = rng.choice(["dig", "grade", "lift", "rest"], p=[0.45, 0.2, 0.15, 0.2])
        heading, vary = rng.uniform(-0.5, 0.5), rng.uniform(-0.12, 0.12, 4)
        aside = rng.choice([-1, 1]) * rng.uniform(0.8, 1.5)
        if kind == "dig":
            load = rng.uniform(25, 45)
            go(kind, vary + np.array([heading, 0.1, -0.8, 0.1]))
            curled = vary + np.array([heading, 0.15, -1.6, -1.2])
            go(kind, curled, rng.uniform(3, 5), load, rng.uniform(0.7, 1.3))
            go(kind, vary + np.array([aside, 0.8, -1.3, -1.5]), load=load)
            go(kind, vary + np.array([aside, 0.8, -1.0, 0.2]))
        elif kind == "grade":
            go(kind, vary + np.array([heading, 0.2, -0.7, -0.5]))
            drawn = vary + np.array([heading, 0.55, -1.9, 0.1])
            go(kind, drawn, rng.uniform(4, 7), soil=rng.uniform(0.15, 0.35))
        elif kind == "lift":
            load, low = rng.uniform(30, 70), vary + np.array([heading, 0.35, -1.1, -1.0])
            go(kind, low)
            go(kind, low, rng.uniform(1, 3), load)
            go(kind, low + np.array([aside / 2, 0.5, 0, 0]), load=load)
            go(kind, low + np.array([aside, 0, 0, 0]), load=load)
            go(kind, poses[-1], rng.uniform(1, 3))
        else:
            go("park", PARKED + vary)
            go(kind, poses[-1], 3 + rng.exponential(10))
    return [np.array(column[:ticks]) for column in (poses, loads, soils, activity)]


@njit
def _work(goal, goal_speed, load, soil, friction, strength, leak, flutter, push):
    """For each tick: each joint's angle, speed and torque, and the flow through its valve."""
    raw, step = np.zeros((len(goal), 4, 4)), 1 / RATE / SUBSTEPS
    angle, speed, torque, valve = goal[0].copy(), np.zeros(4), np.zeros(4), np.zeros(4)
    integral, weight = 0.0, np.zeros(4)
    for count in range(-2 * RATE, len(goal)):  # It settles for 2 s first.
        tick = max(count, 0)
        cosines = np.cos(np.cumsum(angle[1:]))
        for joint in range(1, 4):
            weight[joint] = 9.81 * ((MOMENTS + load[tick] * LINKS) * cosines)[joint - 1 :].sum()
        reach = 0.4 + (LINKS * cosines).sum()
        inertia = INERTIA + load[tick] * np.array([reach**2, reach**2, 1.5, 0.2])
        inertia[0] += 35 * reach**2
        wanted = goal_speed[tick] + 2.5 * (goal[tick] - angle)
        integral += (wanted[0] - speed[0]) / RATE
        for _ in range(SUBSTEPS):
            drive = strength[tick] * (5000 * (wanted[0] - speed[0]) + 6000 * integral)
            torque[0] += (drive - torque[0]) * step / 0.02
            for joint in range(4):
                sign = np.tanh(speed[joint] / 0.01)
                if joint:
                    valve[joint] += (wanted[joint] * flutter[tick] - valve[joint]) * step / 0.06
                    squeezed = valve[joint] - speed[joint] - leak[tick, joint] * torque[joint]
                    torque[joint] += OIL_SPRING[joint] * squeezed * step
                # The valves' orifices damp the bounce of the oil.
                damping = np.sqrt(OIL_SPRING[joint] * inertia[joint]) * 0.5
                net = torque[joint] - weight[joint] + push[tick, joint] * reach
                net -= friction[tick, joint] * (DRY[joint] * sign + VISCOUS[joint] * speed[joint])
                net -= soil[tick, joint] * np.tanh(speed[joint] / 0.1)
                net += damping * (valve[joint] - speed[joint] - leak[tick, joint] * torque[joint])
                speed[joint] += net / inertia[joint] * step
                angle[joint] += speed[joint] * step
        raw[tick, 0], raw[tick, 1], raw[tick, 2], raw[tick, 3] = angle, speed, torque, valve
    return raw


def simulate(seed=0, duration=900, fault=None, fault_time=180, severity=1.0) -> Run:
    """`fault` is None or a key of FAULTS."""
    culprits = FAULTS[fault] if fault else ()
    ticks = int(duration * RATE)
    plan_rng, drift_rng, soil_rng, air_rng, noise_rng, day_rng = streams(seed, 6)
    goal, load, hardness, activity = _plan(plan_rng, ticks)
    goal_speed, working = np.diff(goal, axis=0, prepend=goal[:1]) * RATE, activity != "rest"
    spans = fault_spans(fault, fault_time, duration, {"collision": 0.2, "air_in_oil": 4})
    if fault == "air_in_oil":
        spans = postpone(spans, np.abs(goal_speed[:, 1:]).max(1) > 0.1, duration, RATE)
    on = active(spans, ticks, RATE)

    friction = friction_drift(drift_rng, ticks, 4, RATE)
    air, charge = day_rng.uniform(10, 26), day_rng.uniform(0.5, 1)
    ohms = np.full(ticks, 0.03 * day_rng.normal(1, 0.02) * (1 + 0.01 * (18 - air)))
    stones = 1 + 0.2 * wandering(soil_rng, (ticks, 1), 0.15, RATE)
    soil = hardness[:, None] * stones * day_rng.uniform(0.9, 1.1) * [0, 300, 900, 700]
    leak = np.tile([0, 1e-6, 1e-6, 1e-6], (ticks, 1)) * day_rng.normal(1, 0.05, 4)  # rad/s/N m
    strength, delivery, clog, flutter = np.ones((4, ticks))
    push = np.zeros((ticks, 4))
    if fault == "tight_seal":
        friction[on, 2] *= 1 + 0.3 * severity
    elif fault == "leaking_piston":
        leak[on, 1] += 2e-5 * severity
    elif fault == "worn_pump":
        delivery[on] = 0.8**severity
    elif fault == "clogged_filter":
        clog[on] = 1 + 0.3 * severity
    elif fault == "weak_swing_motor":
        strength[on] = 0.8**severity
    elif fault == "collision":
        push[on, 0] = 600 * severity
    elif fault == "air_in_oil":
        flutter[on] += 0.3 * severity * wandering(air_rng, (ticks,), 0.05, RATE)[on]
    elif fault == "wear":
        friction[:, 0] *= np.linspace(1, 1 + severity, ticks)

    raw = _work(goal, goal_speed, load, soil, friction, strength, leak, flutter, push)
    angle, speed, torque, valve = raw.transpose(1, 0, 2)
    running = lagged(working, 0.25, RATE)  # The pump stops at rest.
    flow = np.abs(valve) @ SWEPT + 4e-5 * running
    across = torque[:, 1:] / SWEPT[1:]
    pushing = np.maximum(across * np.tanh(valve[:, 1:] / 0.02), 0).max(1)
    pump = running * lagged(MARGIN + pushing, 0.05, RATE) * flutter
    oil = air + warming(0.03 * pump * flow, day_rng.uniform(5, 18), 700, RATE)
    thickness = np.exp((30 - oil) / 60)
    back = clog * thickness * 8e8 * flow
    shaft = lagged(flow / flutter + 3e-12 * pump / thickness, 0.04, RATE) / DISPLACEMENT / delivery
    shaft_torque = (pump + back) * DISPLACEMENT + 0.4 * running + 0.002 * thickness * shaft
    amperes = np.c_[shaft_torque / 0.11, torque[:, 0] / strength / 25]
    heat = amperes**2 * [0.03, 0.08]
    power = (shaft_torque * shaft + np.maximum(torque[:, 0] * speed[:, 0], 0) + heat.sum(1)) / 0.92
    volts, supply, percent = battery(power + day_rng.normal(90, 5), ohms, charge, 13, 120, RATE)
    motor = air + warming(0.8 * heat[:, 0] + 0.02 * shaft, day_rng.uniform(2, 12), 300, RATE)
    change = lagged(np.diff(speed, axis=0, prepend=speed[:1]) * RATE, 0.02, RATE)
    slope = day_rng.normal(0, 0.03)  # m/s2, as the ground is never quite level.
    felt = np.c_[
        -0.6 * speed[:, 0] ** 2 + slope * np.cos(angle[:, 0]) + 5e-5 * torque[:, 1],
        0.6 * change[:, 0] - slope * np.sin(angle[:, 0]),
        9.81 - 0.15 * change[:, 1],
    ]

    read = Sensors(noise_rng, day_rng).read
    data = np.hstack([
        read(angle, 2e-4, 2 * np.pi / 2**14, bias=0.002),
        read(speed, 0.003, 0.001),
        read(amperes[:, 1], 0.15, 0.05, bias=0.08),
        read(across / 1e5, 0.2, 0.1, bias=0.2),
        read(pump / 1e5, 0.15 + 0.3 * running[:, None], 0.1, bias=0.2),
        read(shaft, 0.5 * running[:, None], 0.1),
        read(amperes[:, 0], 0.4, 0.1, bias=0.2),
        read(back / 1e5, 0.015, 0.01, bias=0.01, every=10),
        read(felt, 0.02 + 4e-4 * shaft[:, None], 0.005, bias=0.02),
        read(volts, 0.02, 0.01, bias=0.03, every=20),
        read(supply, 0.2, 0.1, bias=0.2, every=20),
        read(percent, 0, 1, every=RATE),
        read(np.c_[oil, motor], 0.05, np.array([0.5, 1]), every=RATE),
        read(80 + 0.05 * (oil - 30), 0.1, 1, bias=0.3, every=2 * RATE),
        np.ones((ticks, 1)),
    ])  # fmt: skip
    names = [f"/joint_states.{j}.{field}" for field in ("position", "velocity") for j in JOINTS]
    names += ["/drives.swing.current"] + [f"/cylinders.{j}.pressure" for j in JOINTS[1:]]
    names += [f"/pump.{field}" for field in ("pressure", "velocity", "current")]
    names += ["/filter.pressure"] + [f"/imu/data.linear_acceleration.{axis}" for axis in "xyz"]
    names += [f"/battery.{field}" for field in ("voltage", "current", "percentage")]
    names += ["/oil.temperature", "/motor.temperature", "/oil.level", "/safety_circuit.data"]
    return Run("digger", data, names, spans, culprits, activity, RATE)
