"""A 25 kg differential-drive base that wanders, turns, stops and docks."""

import mujoco
import numpy as np

from benchmarks.faults.robots.parts import friction_drift, quantise
from benchmarks.faults.robots.run import Run, active, fault_spans, streams

RATE, SUBSTEPS = 50, 5  # Hz, of the sensors and the outer control loop; steps of physics in each.
TIMESTEP = 1 / RATE / SUBSTEPS
WHEELS = ["left_wheel", "right_wheel"]
RADIUS, TRACK = 0.1, 0.4
FAULTS = {
    "friction": ("left_wheel",),  # 30% more friction in the left drive.
    "weak_motor": ("right_wheel",),  # 20% less torque for the same current.
    "collision": ("/imu", "wheel"),  # 80 N from the front left, for 0.2 s.
    "payload": ("effort",),  # 15 kg more.
    "wheel_slip": ("left_wheel", "angular"),  # The left tyre's grip falls to 0.05, for 10 s.
    "soft_tyre": ("left_wheel", "angular", "orientation"),  # Radius -4%, rolling drag +20%.
    "imu_bias": ("/imu/data.angular_velocity.z",),  # 0.05 rad/s on the yaw gyro.
    "wear": ("left_wheel",),  # Friction doubles, evenly over the whole run.
}
XML = f"""
<mujoco><option timestep="{TIMESTEP}" integrator="implicitfast" cone="elliptic"/>
<default><geom type="sphere" priority="1"/><joint axis="0 1 0"/></default>
<worldbody><geom type="plane" size="0 0 1" priority="0"/>
 <body name="chassis" pos="0 0 {RADIUS}"><freejoint/><site name="imu" pos=".05 0 .05"/>
  <geom type="box" size=".25 .15 .04" pos="-.06 0 .02" mass="22" contype="0" conaffinity="0"/>
  <geom size=".04" pos="-.28 0 -.06" mass=".2" condim="1"/>
  <geom size=".04" pos=".22 0 -.05" mass=".2" condim="1"/>
  <body pos="0 {TRACK / 2} 0"><joint name="left_wheel" armature=".03"/>
   <geom name="left" size="{RADIUS}" mass="1.3" friction=".9"/></body>
  <body pos="0 {-TRACK / 2} 0"><joint name="right_wheel" armature=".03"/>
   <geom size="{RADIUS}" mass="1.3" friction=".9"/></body>
</body></worldbody>
<actuator><velocity joint="left_wheel" kv="4"/><velocity joint="right_wheel" kv="4"/></actuator>
<sensor><gyro site="imu"/><accelerometer site="imu"/></sensor></mujoco>"""


def _plan(rng, ticks):
    """Forward and turning speed, ramped and held at 10 Hz; the activity; the dock's push."""
    goals, activity, bump = [], [], []

    def hold(forward, turn, seconds, label, force=0.0):
        count = int(seconds * 10)
        goals.extend([(forward, turn)] * count)
        activity.extend([label] * count)
        bump.extend([force] * count)

    hold(0, 0, 2, "stop")
    while len(goals) * RATE / 10 < ticks:
        kind = rng.choice(["drive", "spin", "stop", "dock"], p=[0.68, 0.15, 0.13, 0.04])
        if kind == "drive":
            forward, turn = rng.uniform(0.2, 0.8), np.clip(rng.normal(0, 0.3), -0.8, 0.8)
            hold(forward, turn, rng.uniform(2, 8), kind)
        elif kind == "spin":
            hold(0, rng.choice([-1, 1]) * rng.uniform(0.4, 1), rng.uniform(1.5, 4), kind)
        elif kind == "stop":
            hold(0, 0, 1 + rng.exponential(4), kind)
        else:
            hold(0.08, 0, rng.uniform(4, 6), kind)
            hold(0.08, 0, 0.3, kind, rng.uniform(20, 35))
            hold(0, 0, rng.uniform(8, 25), kind)
            hold(-0.12, 0, 3, kind)
    command, limit = np.zeros((len(goals), 2)), np.array([0.06, 0.15])
    for i in range(1, len(goals)):
        command[i] = command[i - 1] + np.clip(goals[i] - command[i - 1], -limit, limit)
    return [np.repeat(x, RATE // 10, axis=0)[:ticks] for x in (command, activity, bump)]


def simulate(seed=0, duration=900, fault=None, fault_time=180, severity=1.0) -> Run:
    """`fault` is None or a key of FAULTS."""
    culprits = FAULTS[fault] if fault else ()
    ticks = int(duration * RATE)
    plan_rng, drift_rng, floor_rng, noise_rng, bias_rng = streams(seed, 5)
    command, activity, bump = _plan(plan_rng, ticks)
    wheel_goal = (command[:, :1] + command[:, 1:] * [-TRACK / 2, TRACK / 2]) / RADIUS
    spans = fault_spans(fault, fault_time, duration, {"collision": 0.2, "wheel_slip": 10})
    on = active(spans, ticks, RATE)

    friction, strength = friction_drift(drift_rng, ticks, 2, RATE), np.ones((ticks, 2))
    radius, grip, load = np.full(ticks, RADIUS), np.full(ticks, 0.9), np.zeros(ticks)
    gyro_bias = np.tile(bias_rng.normal(0, 0.002, 3), (ticks, 1))
    wrench = floor_rng.normal(size=(ticks, 6)) * [3, 3, 12, 1, 1, 0.2] * np.abs(command[:, :1])
    wrench[:, 0] -= bump  # In the body's frame: a rough floor, and the dock's contacts.
    if fault == "friction":
        friction[on, 0] *= 1 + 0.3 * severity
    elif fault == "wear":
        friction[:, 0] *= np.linspace(1, 1 + severity, ticks)
    elif fault == "weak_motor":
        strength[on, 1] = 0.8**severity
    elif fault == "collision":
        wrench[on] += severity * np.array([-70, -40, 0, 0, 0, -3])
    elif fault == "payload":
        load[on] = 15 * severity
    elif fault == "wheel_slip":
        grip[on] = 0.05 / severity
    elif fault == "soft_tyre":
        deflated = severity * np.clip(np.cumsum(on) / (2 * RATE), 0, 1)  # It goes down over 2 s.
        radius *= 1 - 0.04 * deflated
        friction[:, 0] *= 1 + 0.2 * deflated
    elif fault == "imu_bias":
        gyro_bias[on, 2] += 0.05 * severity

    model = mujoco.MjModel.from_xml_string(XML)
    state = mujoco.MjData(model)
    chassis, tyre = model.body("chassis").id, model.geom("left").id
    empty = model.body_mass[chassis]
    integral, raw = np.zeros(2), np.empty((ticks, 14))
    for tick in [0] * RATE + list(range(ticks)):  # It settles for 1 s first.
        model.dof_frictionloss[6:] = 0.5 * friction[tick] * (1 + load[tick] / 50)
        model.dof_damping[6:] = 0.06 * friction[tick]
        model.actuator_gainprm[:, 0] = 4 * strength[tick]
        model.actuator_biasprm[:, 2] = -4 * strength[tick]
        model.body_mass[chassis] = empty + load[tick]
        model.geom_size[tyre, 0], model.geom_friction[tyre, 0] = radius[tick], grip[tick]
        facing = state.xmat[chassis].reshape(3, 3)
        state.xfrc_applied[chassis] = (wrench[tick].reshape(2, 3) @ facing.T).flat
        state.ctrl[:] = wheel_goal[tick] + integral
        mujoco.mj_step(model, state, SUBSTEPS)
        raw[tick] = np.concatenate(
            [state.qpos[7:], state.actuator_force, state.sensordata, state.qpos[3:7]]
        )
        integral += 4 / RATE * (wheel_goal[tick] - state.qvel[6:])

    noise = noise_rng.normal(size=(ticks, 10))
    angle = quantise(raw[:, :2], 2 * np.pi / 4096)
    velocity = np.diff(angle, axis=0, prepend=angle[:1]) * RATE
    effort = quantise(raw[:, 2:4] / strength + 0.03 * noise[:, :2], 0.005)
    gyro = raw[:, 4:7] + gyro_bias + 0.004 * noise[:, 2:5]
    acceleration = raw[:, 7:10] + 0.04 * noise[:, 5:8]
    w, x, y, z = raw[:, 10:].T
    tilt = np.column_stack([2 * (x * z - w * y), 2 * (y * z + w * x)]) + 0.001 * noise[:, 8:]
    up = np.column_stack([tilt, np.sqrt(1 - (tilt**2).sum(1))])
    twist = velocity @ np.array([[0.5, -1 / TRACK], [0.5, 1 / TRACK]]) * RADIUS
    names = [f"/joint_states.{wheel}.{f}" for f in ("velocity", "effort") for wheel in WHEELS]
    for field in ("angular_velocity", "linear_acceleration", "orientation.up"):
        names += [f"/imu/data.{field}.{axis}" for axis in "xyz"]
    names += ["/odom.twist.twist.linear.x", "/odom.twist.twist.angular.z"]
    names += ["/cmd_vel.linear.x", "/cmd_vel.angular.z"]
    data = np.hstack([velocity, effort, gyro, acceleration, up, twist, command])
    return Run("base", data, names, spans, culprits, activity, RATE)
