"""A 13 kg quadruped on a random mix of trots, turns and rests."""

import mujoco
import numpy as np

from benchmarks.faults.robots.parts import friction_drift, quantise
from benchmarks.faults.robots.run import Run, active, fault_spans, postpone, streams

RATE, SUBSTEPS = 50, 5  # Hz, of the sensors and the outer control loop; steps of physics in each.
TIMESTEP = 1 / RATE / SUBSTEPS
LEGS = ["front_left", "front_right", "rear_left", "rear_right"]
JOINTS = [f"{leg}_{joint}" for leg in LEGS for joint in ("roll", "hip", "knee")]
FAULTS = {  # Each fault, and the channels that it is right to name.
    "weak_knee": ("front_left_knee",),  # 20% less torque for the same current.
    "slippery_foot": ("rear_right",),  # Its grip falls from about 0.8 to 0.1, for 8 s, from a trot.
    "stiff_hip": ("rear_left_hip",),  # Three times the friction: about 0.8 N m more.
    "payload": ("effort", "orientation"),  # 1.5 kg more, 10 cm left of the middle.
    "shove": ("/imu", "roll"),  # 25 N from the left, for 0.2 s.
    "encoder_offset": ("front_right",),  # The knee's reading jumps by 3 degrees.
    "wear": ("rear_right_knee",),  # Friction grows fourfold, evenly over the whole run.
}
HIPS = np.array([[0.19, 0.13], [0.19, -0.13], [-0.19, 0.13], [-0.19, -0.13]])  # m
LINK, HEIGHT, LIFT = 0.2, 0.27, 0.06  # m
DUTY = 0.55  # A foot's share of time on the ground.
KP, KV, DRY, VISCOUS = 90.0, 2.0, 0.3, 0.05
LEG_XML = """
<body pos="{x} {y} 0"><joint name="{leg}_roll" axis="1 0 0"/><joint name="{leg}_hip"/>
 <geom size=".045" mass=".6"/><geom type="capsule" fromto="0 0 0 0 0 -{link}" mass=".6"/>
 <body pos="0 0 -{link}"><joint name="{leg}_knee"/>
  <geom type="capsule" fromto="0 0 0 0 0 -{link}" mass=".15"/>
  <geom name="{leg}" pos="0 0 -{link}" mass=".05" contype="1" priority="1"/></body></body>"""
LEGS_XML = "".join(
    LEG_XML.format(leg=leg, x=x, y=y, link=LINK) for leg, (x, y) in zip(LEGS, HIPS, strict=True)
)
ACTUATORS = "".join(f'<position joint="{joint}" kp="{KP}" kv="{KV}"/>' for joint in JOINTS)
XML = f"""
<mujoco><option timestep="{TIMESTEP}" integrator="implicitfast"/>
<default><geom size=".02" contype="0" conaffinity="0"/>
 <joint axis="0 1 0" armature=".01"/></default>
<worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>
 <body name="trunk" pos="0 0 {HEIGHT + 0.02}"><freejoint/><site name="imu" pos=".03 0 .03"/>
  <geom type="box" size=".2 .09 .05" pos=".02 0 0" mass="7.4"/>
  <body name="load" pos="0 .1 .07"><geom mass=".001"/></body>
  {LEGS_XML}
</body></worldbody>
<actuator>{ACTUATORS}</actuator>
<sensor><gyro site="imu"/><accelerometer site="imu"/></sensor></mujoco>"""


def _plan(rng, ticks):
    """Forward, sideways and turning speed and step height (0 to 1), all ramped; the activity."""
    goals, activity = [], []

    def hold(goal, seconds, label):
        goals.extend([goal] * int(seconds * RATE))
        activity.extend([label] * int(seconds * RATE))

    hold((0, 0, 0, 0), 2, "stand")
    kinds = ["trot", "turn", "sidestep", "back", "stand"]
    while len(goals) < ticks:
        kind, side = rng.choice(kinds, p=[0.55, 0.15, 0.07, 0.07, 0.16]), rng.choice([-1, 1])
        if kind == "stand":
            hold((0, 0, 0, 1), 1.2, "trot")  # It slows to a trot on the spot.
            hold((0, 0, 0, 0), 2 + rng.exponential(6), kind)
            hold((0, 0, 0, 1), 0.6, "trot")
        elif kind == "trot":
            forward, turn = rng.uniform(0.15, 0.7), np.clip(rng.normal(0, 0.2), -0.5, 0.5)
            hold((forward, 0, turn, 1), rng.uniform(3, 10), kind)
        else:
            full = {
                "turn": (0, 0, side * 0.8),
                "sidestep": (0, side * 0.15, 0),
                "back": (-0.3, 0, 0),
            }
            hold((*np.multiply(full[kind], rng.uniform(0.5, 1)), 1), rng.uniform(2, 5), kind)
    command, limit = np.array(goals[:ticks], float), np.array([0.6, 0.4, 1.2, 2]) / RATE
    for i in range(1, ticks):
        command[i] = command[i - 1] + np.clip(command[i] - command[i - 1], -limit, limit)
    return command[:, :3], command[:, 3:], np.array(activity[:ticks])


def _trot(command, stepping):
    """Joint set points. Diagonal feet move together, and the pace quickens with speed."""
    pace = 2.3 + 0.8 * np.abs(command[:, :1])  # Hz
    phase = (np.cumsum(pace, axis=0) / RATE + np.array([0, 0.5, 0.5, 0])) % 1
    swing = np.clip((phase - DUTY) / (1 - DUTY), 0, 1)
    # How far each foot is ahead of its hip, in seconds of travel.
    reach = (DUTY / 2 - phase + swing - np.sin(2 * np.pi * swing) / (2 * np.pi)) / pace
    x = reach * (command[:, :1] - command[:, 2:] * HIPS[:, 1])
    y = reach * (command[:, 1:2] + command[:, 2:] * HIPS[:, 0])
    down = HEIGHT - LIFT * stepping * np.sin(np.pi * swing) ** 2
    bend = np.arccos(np.sqrt(x**2 + y**2 + down**2) / (2 * LINK))
    roll, hip = np.arctan2(y, down), bend - np.arctan2(x, np.hypot(y, down))
    return np.stack([roll, hip, -2 * bend], 2).reshape(-1, 12)


def simulate(seed=0, duration=900, fault=None, fault_time=180, severity=1.0) -> Run:
    """`fault` is None or a key of FAULTS."""
    culprits = FAULTS[fault] if fault else ()
    ticks = int(duration * RATE)
    plan_rng, drift_rng, floor_rng, noise_rng, day_rng = streams(seed, 5)
    command, stepping, activity = _plan(plan_rng, ticks)
    pose = _trot(command, stepping)
    spans = fault_spans(fault, fault_time, duration, {"shove": 0.2, "slippery_foot": 8})
    if fault == "slippery_foot":
        spans = postpone(spans, command[:, 0] > 0.15, duration, RATE)
    on = active(spans, ticks, RATE)

    friction = friction_drift(drift_rng, ticks, 12, RATE)
    strength, offset = np.ones((ticks, 12)), np.zeros((ticks, 12))
    floor = day_rng.uniform(0.75, 0.85)
    imu_bias = day_rng.normal(size=6) * np.repeat([0.002, 0.02], 3)
    offset += day_rng.normal(0, 0.001, 12)  # Each day's homing differs a little.
    grip, load = np.full(ticks, floor), np.zeros(ticks)
    wrench = (
        floor_rng.normal(size=(ticks, 6)) * [3, 3, 8, 0.5, 0.8, 0.3] * stepping
    )  # Uneven ground.
    if fault == "weak_knee":
        strength[on, JOINTS.index("front_left_knee")] = 0.8**severity
    elif fault == "slippery_foot":
        grip[on] *= 0.125**severity
    elif fault == "stiff_hip":
        friction[on, JOINTS.index("rear_left_hip")] *= 1 + 2 * severity
    elif fault == "payload":
        load = 1.5 * severity * np.clip(np.cumsum(on) / RATE, 0, 1)  # It is set down over 1 s.
    elif fault == "shove":
        wrench[on, 1] -= 25 * severity
    elif fault == "encoder_offset":
        offset[on, JOINTS.index("front_right_knee")] += np.radians(3 * severity)
    elif fault == "wear":
        friction[:, JOINTS.index("rear_right_knee")] *= np.linspace(1, 1 + 3 * severity, ticks)
    control = pose - offset + KV / KP * np.diff(pose, axis=0, prepend=pose[:1]) * RATE

    model = mujoco.MjModel.from_xml_string(XML)
    state = mujoco.MjData(model)
    trunk, carried = model.body("trunk").id, model.body("load").id
    foot = model.geom("rear_right").id
    model.geom_friction[:, 0], state.qpos[7:] = floor, pose[0]
    facing, raw = state.xmat[trunk].reshape(3, 3), np.empty((ticks, 45))
    for tick in [0] * RATE + list(range(ticks)):  # It settles for 1 s first.
        if tick % RATE == 0 or on[tick] != on[tick - 1]:  # These change slowly, or with the fault.
            model.dof_frictionloss[6:] = DRY * friction[tick]
            model.dof_damping[6:] = VISCOUS * friction[tick]
            model.actuator_gainprm[:, 0] = KP * strength[tick]
            model.actuator_biasprm[:, 1:3] = np.outer(strength[tick], [-KP, -KV])
            model.geom_friction[foot, 0] = grip[tick]
        model.body_mass[carried] = 0.001 + load[tick]
        state.xfrc_applied[trunk] = (wrench[tick].reshape(2, 3) @ facing.T).ravel()
        state.ctrl[:] = control[tick]
        mujoco.mj_step(model, state, SUBSTEPS)
        raw[tick] = np.concatenate(
            [state.qpos[7:], state.qvel[6:], state.actuator_force, state.sensordata, facing[2]]
        )

    noise = noise_rng.normal(size=raw.shape)
    position = quantise(raw[:, :12] + offset + 1e-4 * noise[:, :12], 2 * np.pi / 2**14)
    velocity = quantise(raw[:, 12:24] + 0.03 * noise[:, 12:24], 0.01)
    effort = quantise(raw[:, 24:36] / strength + 0.08 * noise[:, 24:36], 0.025)  # From the current.
    imu_noise, imu_step = np.repeat([[0.004, 0.04], [0.001, 0.005]], 3, axis=1)
    imu = quantise(raw[:, 36:42] + imu_bias + imu_noise * noise[:, 36:42], imu_step)
    up = raw[:, 42:] + 0.001 * noise[:, 42:]
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    names = [
        f"/joint_states.{joint}.{f}" for f in ("position", "velocity", "effort") for joint in JOINTS
    ]
    for field in ("angular_velocity", "linear_acceleration", "orientation.up"):
        names += [f"/imu/data.{field}.{axis}" for axis in "xyz"]
    names += ["/cmd_vel.linear.x", "/cmd_vel.linear.y", "/cmd_vel.angular.z"]
    data = np.hstack([position, velocity, effort, imu, up, command])
    return Run("legged", data, names, spans, culprits, activity, RATE)
