"""A 30 kg underwater vehicle with six thrusters. It surveys, inspects, dives, hovers and drifts."""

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

RATE, SUBSTEPS = 20, 5
THRUSTERS = ["front_left", "front_right", "rear_left", "rear_right", "top_left", "top_right"]
FAULTS = {  # Each fault, and the channels that it is right to name.
    "fouled_propeller": ("front_left",),  # 25% more torque and 10% less thrust at a given speed.
    "broken_blade": ("rear_right",),  # 25% less thrust and torque at a given speed.
    "weed": ("/dvl", "front_", "rear_"),  # 30% more drag, centred 5 cm left of the middle.
    "flooded_float": ("top_", "orientation"),  # 3 N less lift, 15 cm right of the middle.
    "weak_battery": ("/battery.voltage",),  # 30% more internal resistance.
    "collision": ("/imu", "/dvl"),  # 80 N from the front left, for 0.3 s.
    "snag": ("/dvl", "/imu", "front_", "rear_"),  # A line holds it back with 15 N, for 5 s.
    "wear": ("top_left",),  # The shaft seal's friction grows threefold, evenly over the run.
}
# Surge, sway, heave, roll, pitch and yaw, in that order; z is up. The inertia includes the water's.
INERTIA = np.array([38, 48, 55, 1.0, 1.4, 1.5])
LINEAR_DRAG = np.array([8, 12, 14, 2.5, 3.0, 2.0])
SQUARE_DRAG = np.array([55, 95, 120, 2.0, 3.0, 5.0])
RIGHTING = 9.0  # N m/rad
MIXING = np.array([  # What one newton of each thruster does to the hull.
    [0.707, 0.707, 0.707, 0.707, 0, 0],
    [-0.707, 0.707, 0.707, -0.707, 0, 0],
    [0, 0, 0, 0, 1, 1],
    [-0.007, 0.007, 0.007, -0.007, 0.2, -0.2],
    [-0.014, -0.014, -0.014, -0.014, 0, 0],
    [-0.25, 0.25, -0.25, 0.25, 0, 0],
])  # fmt: skip
STEERED = np.array([1, 1, 1, 1, 0, 1.0])  # No thruster can set the pitch.
SHARING = np.linalg.pinv(MIXING * STEERED[:, None])
THRUST, TORQUE, TOP_SPEED = 4e-4, 5e-6, 330.0  # N and N m for (1 rad/s) squared; rad/s.
SEAL, ROTOR, TORQUE_CONSTANT, WINDING = 0.012, 1e-4, 0.035, 0.12  # N m, kg m2, N m/A, ohms.


def _plan(rng, ticks):
    """The speeds asked for along the six axes; whether it is powered; the activity; its depth."""
    goals, activity, depth = [], [], rng.uniform(4, 12)
    start = depth

    def hold(label, seconds, surge=0.0, sway=0.0, heave=0.0, yaw=0.0):
        goals.extend([(surge, sway, heave, 0, 0, yaw)] * int(seconds * RATE))
        activity.extend([label] * int(seconds * RATE))

    hold("drift", 3)
    kinds = ["survey", "turn", "inspect", "dive", "hover", "drift"]
    while len(goals) < ticks:
        kind, side = rng.choice(kinds, p=[0.36, 0.16, 0.14, 0.16, 0.1, 0.08]), rng.choice([-1, 1])
        if kind == "survey":
            hold(kind, rng.uniform(6, 18), surge=rng.uniform(0.35, 0.95), yaw=rng.normal(0, 0.05))
        elif kind == "turn":
            speed, yaw = rng.uniform(0, 0.3), side * rng.uniform(0.3, 0.7)
            hold(kind, rng.uniform(3, 6), surge=speed, yaw=yaw)
        elif kind == "inspect":  # It circles a pile, facing it.
            sway = side * rng.uniform(0.15, 0.45)
            hold(kind, rng.uniform(5, 14), sway=sway, yaw=-sway / rng.uniform(1.5, 4))
        elif kind == "dive":
            heave = rng.uniform(0.15, 0.4) * (1 if depth > rng.uniform(6, 10) else -1)
            seconds = rng.uniform(4, 9)
            hold(kind, seconds, surge=rng.uniform(0, 0.4), heave=heave)
            depth -= heave * seconds
        else:
            hold(kind, 4 + rng.exponential(8))
    activity = np.array(activity[:ticks])
    return lagged(np.array(goals[:ticks]), 0.8, RATE), activity != "drift", activity, start


@njit
def _swim(goal, powered, flow, push, lift, drag, drag_arm, thrust_share):
    """For each tick: the thrusters' speeds, the hull's speeds and accelerations, and its tilt."""
    raw, step = np.zeros((len(goal), 20)), 1 / RATE / SUBSTEPS
    shafts, speed, integral, tilt = np.zeros(6), np.zeros(6), np.zeros(6), np.zeros(2)
    for tick in range(len(goal)):
        error, wanted = goal[tick] - speed, np.zeros(6)
        if powered[tick]:
            integral += error / RATE
            ahead = (LINEAR_DRAG + SQUARE_DRAG * np.abs(goal[tick])) * goal[tick]
            wrench = STEERED * (ahead + INERTIA * (1.5 * error + 0.5 * integral))
            forces = (SHARING * wrench).sum(1)
            wanted = np.sign(forces) * np.minimum(np.sqrt(np.abs(forces) / THRUST), TOP_SPEED)
        before = speed.copy()
        for _ in range(SUBSTEPS):
            shafts += (wanted - shafts) * step / 0.15
            through = speed - flow[tick]
            water = -drag[tick] * (LINEAR_DRAG + SQUARE_DRAG * np.abs(through)) * through
            thrusts = thrust_share[tick] * THRUST * shafts * np.abs(shafts)
            force = (MIXING * thrusts).sum(1) + water + push[tick]
            force[0] += INERTIA[1] * speed[1] * speed[5]
            force[1] -= INERTIA[0] * speed[0] * speed[5]
            force[2] += lift[tick]
            force[3:5] -= RIGHTING * tilt
            force[5] -= drag_arm[tick] * water[0]
            speed += force / INERTIA * step
            tilt += speed[3:5] * step
        raw[tick] = np.concatenate((shafts, speed, (speed - before) * RATE, tilt))
    return raw


def simulate(seed=0, duration=900, fault=None, fault_time=180, severity=1.0) -> Run:
    """`fault` is None or a key of FAULTS."""
    culprits = FAULTS[fault] if fault else ()
    ticks = int(duration * RATE)
    plan_rng, drift_rng, water_rng, noise_rng, day_rng = streams(seed, 5)
    goal, powered, activity, first_depth = _plan(plan_rng, ticks)
    spans = fault_spans(fault, fault_time, duration, {"collision": 0.3, "snag": 5})
    if fault == "snag":
        spans = postpone(spans, goal[:, 0] > 0.15, duration, RATE)
    on = active(spans, ticks, RATE)

    friction = friction_drift(drift_rng, ticks, 6, RATE)
    sea, charge = day_rng.uniform(10, 18), day_rng.uniform(0.55, 1)
    ohms = np.full(ticks, 0.06 * day_rng.normal(1, 0.02) * (1 + 0.01 * (14 - sea)))
    lift = np.full(ticks, day_rng.normal(1.5, 0.3))  # The salt in the water differs.
    drag, drag_arm = np.full(ticks, day_rng.normal(1, 0.02)), np.zeros(ticks)
    eddies = day_rng.uniform(0.7, 1.3) * np.array([0.02, 0.02, 0.01, 0.02, 0.02, 0.02])
    flow, push = wandering(water_rng, (ticks, 6), 3, RATE) * eddies, np.zeros((ticks, 6))
    thrust_share, torque_share = np.ones((ticks, 6)), np.ones((ticks, 6))
    if fault == "fouled_propeller":
        thrust_share[on, 0], torque_share[on, 0] = 0.9**severity, 1 + 0.25 * severity
    elif fault == "broken_blade":
        thrust_share[on, 3] = torque_share[on, 3] = 0.75**severity
    elif fault == "weed":
        drag[on] *= 1 + 0.3 * severity
        drag_arm[on] = 0.05 * severity
    elif fault == "flooded_float":
        lost = 3 * severity * np.clip(np.cumsum(on) / (5 * RATE), 0, 1)  # It fills over 5 s.
        lift -= lost
        push[:, 3] = 0.15 * lost
    elif fault == "weak_battery":
        ohms[on] *= 1 + 0.3 * severity
    elif fault == "collision":
        push[on] = severity * np.array([-70, -40, 0, 0.5, 0, -4])
    elif fault == "snag":
        push[on] = severity * np.array([-15, 0, 0, 0, -0.8, 1])
    elif fault == "wear":
        friction[:, 4] *= np.linspace(1, 1 + 2 * severity, ticks)

    raw = _swim(goal, powered, flow, push, lift, drag, drag_arm, thrust_share)
    shafts, speed, change, tilt = raw[:, :6], raw[:, 6:12], raw[:, 12:15], raw[:, 18:]
    torque = torque_share * TORQUE * shafts * np.abs(shafts)
    torque += SEAL * friction * (np.tanh(shafts / 5) + shafts / 300)
    torque += ROTOR * np.diff(shafts, axis=0, prepend=shafts[:1]) * RATE
    amperes = torque / TORQUE_CONSTANT
    drives = (np.maximum(torque * shafts, 0) + WINDING * amperes**2).sum(1) / 0.93
    hotel = day_rng.normal(28, 1.5)  # W, for the computer and the lamps.
    volts, supply, percent = battery(drives + hotel, ohms, charge, 4, 28, RATE)
    depth = first_depth - np.cumsum(speed[:, 2]) / RATE
    hull = sea + warming(0.3 * hotel + 0.03 * drives, day_rng.uniform(2, 10), 600, RATE)
    board = hull + warming(0.12 * drives, day_rng.uniform(0, 6), 90, RATE)
    up = np.column_stack([-tilt[:, 1], tilt[:, 0]])
    felt = change + np.cross(speed[:, 3:], speed[:, :3]) + 9.81 * np.c_[up, np.ones(ticks)]
    shaking = 0.02 + 1e-4 * np.abs(shafts).sum(1, keepdims=True)

    read = Sensors(noise_rng, day_rng).read
    data = np.hstack([
        read(shafts, 0.5 * (np.abs(shafts) > 1), 0.1),
        read(amperes, 0.04 + 0.01 * np.abs(amperes), 0.01, bias=0.02),
        read(speed[:, 3:], 0.003, 0.001, bias=0.002),
        read(felt, shaking, 0.005, bias=0.02),
        read(up, 0.001, 1e-4, bias=0.002),
        read(speed[:, :3], 0.008, 0.001, bias=0.002, every=4),
        read(depth, 0.004, 0.002, bias=0.05, every=2),
        read(volts, 0.008, 0.01, bias=0.01, every=10),
        read(supply, 0.08, 0.01, bias=0.08, every=10),
        read(percent, 0, 1, every=10),
        read(np.c_[hull, board], 0.03, np.array([0.1, 0.5]), every=RATE),
        read(np.full(ticks, 5.0), 0.003, 0.02, bias=0.002, every=RATE),
        np.zeros((ticks, 1)),
    ])  # fmt: skip
    names = [f"/thrusters.{one}.{field}" for field in ("velocity", "current") for one in THRUSTERS]
    for field in ("angular_velocity", "linear_acceleration"):
        names += [f"/imu/data.{field}.{axis}" for axis in "xyz"]
    names += [f"/imu/data.orientation.up.{axis}" for axis in "xy"]
    names += [f"/dvl.velocity.{axis}" for axis in "xyz"] + ["/depth.data"]
    names += [f"/battery.{field}" for field in ("voltage", "current", "percentage")]
    names += ["/hull.temperature", "/drives.temperature", "/logic_rail.voltage", "/leak.data"]
    return Run("submarine", data, names, spans, culprits, activity, RATE)
