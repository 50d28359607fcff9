"""A UR5-sized arm under PID position control, on a random mix of four pick-and-place jobs."""

import mujoco
import numpy as np

from benchmarks.faults.robots.parts import friction_drift, quantise
from benchmarks.faults.robots.run import Run, active, fault_spans, streams

RATE, SUBSTEPS = 50, 5  # Hz, of the sensors and the outer control loop; steps of physics in each.
TIMESTEP = 1 / RATE / SUBSTEPS
JOINTS = ["pan", "shoulder", "elbow", "wrist1", "wrist2", "wrist3"]
FAULTS = {  # Each fault, and the joints that it is right to name.
    "friction": ("elbow",),  # 30% more dry and viscous friction.
    "weak_motor": ("shoulder",),  # 20% less torque for the same current.
    "collision": ("pan", "shoulder", "elbow"),  # 40 N on the forearm, for 0.2 s.
    "payload": ("shoulder", "elbow", "wrist1"),  # Parts weigh 3.5 kg, not 0.5 or 2.
    "backlash": ("pan",),  # 1 degree of play behind the encoder.
    "encoder_offset": ("shoulder",),  # The reading jumps by 2 degrees.
    "wear": ("elbow",),  # Friction doubles, evenly over the whole run.
}
SEVERITY = {"collision": 2.0, "backlash": 2.0}  # No baseline sees these at severity 1.
KP = np.array([4000, 6000, 3000, 600, 400, 200.0])
KV = np.array([250, 350, 150, 25, 15, 8.0])
DRY = np.array([6, 8, 5, 1.5, 1.2, 1.0])  # N m
VISCOUS = np.array([8, 10, 6, 1.5, 1.2, 1.0])  # N m s/rad
EFFORT_NOISE = np.array([0.4, 0.5, 0.3, 0.08, 0.06, 0.05])  # N m
HOME = np.array([0, -1.2, 1.5, 1.2, 0, 0.0])
STATIONS = np.array([
    [-1.2, -0.6, 1.2, 0.95, 0.0, 0.3],
    [0.9, -0.8, 1.6, 0.75, 0.2, -0.8],
    [0.2, -0.4, 0.7, 1.25, -0.3, 1.2],
    [1.8, -1.0, 1.3, 0.4, 0.6, 0.0],
])  # fmt: skip
# From, to, kg, rad/s.
JOBS = [(0, 1, 0.5, 1.4), (0, 2, 2.0, 0.9), (1, 3, 0.5, 1.2), (2, 3, 2.0, 0.8)]
ACTUATORS = "".join(
    f'<position joint="{joint}" kp="{kp}" kv="{kv}"/>'
    for joint, kp, kv in zip(JOINTS, KP, KV, strict=True)
)
XML = f"""
<mujoco><compiler angle="radian"/><option timestep="{TIMESTEP}" integrator="implicitfast"/>
<default><geom type="capsule" size=".04" contype="0" conaffinity="0"/></default>
<worldbody><body><joint name="pan" axis="0 0 1" armature="1.5"/>
 <joint name="play" axis="0 0 1" range="-.00873 .00873" armature=".01" damping="1"
  solreflimit=".008 1"/>
 <geom fromto="0 0 0 0 0 .16" mass="3.7"/>
 <body pos="0 0 .16"><joint name="shoulder" axis="0 1 0" armature="1.5"/>
  <geom fromto="0 0 0 .425 0 0" mass="8.4"/>
  <body name="forearm" pos=".425 0 0"><joint name="elbow" axis="0 1 0" armature="1"/>
   <geom fromto="0 0 0 .39 0 0" mass="2.3"/>
   <body pos=".39 0 0"><joint name="wrist1" axis="0 1 0" armature=".15"/>
    <geom fromto="0 0 0 .1 0 0" mass="1.2"/>
    <body pos=".1 0 0"><joint name="wrist2" axis="0 0 1" armature=".15"/>
     <geom fromto="0 0 0 .1 0 0" mass="1.2"/>
     <body pos=".1 0 0"><joint name="wrist3" axis="1 0 0" armature=".1"/>
      <geom fromto="0 0 0 .08 0 0" mass=".6"/>
      <body name="part" pos=".12 0 .01"><geom type="sphere" mass=".001"/></body>
</body></body></body></body></body></body></worldbody>
<actuator>{ACTUATORS}</actuator></mujoco>"""


def _plan(rng, ticks):
    """Minimum-jerk set points, the mass in the gripper and the activity, for each tick."""
    poses, masses, activity = [HOME], [0.0], ["idle"]

    def go(goal, seconds, mass, label):
        s = np.linspace(0, 1, int(seconds * RATE) + 1)[1:, None]
        poses.extend(poses[-1] + (goal - poses[-1]) * (10 * s**3 - 15 * s**4 + 6 * s**5))
        masses.extend([mass] * len(s))
        activity.extend([label] * len(s))

    go(HOME, 2, 0, "idle")
    while len(poses) < ticks:
        job = rng.integers(len(JOBS))
        source, target, mass, speed = JOBS[job]
        for station, before, after in [(source, 0, mass), (target, mass, 0)]:
            down = STATIONS[station] + rng.uniform(-1, 1, 6) * [0.2, 0.1, 0.15, 0.1, 0.1, 0.5]
            above = down + np.array([0, -0.2, 0.05, 0.15, 0, 0])
            go(above, 0.6 + np.abs(above - poses[-1]).max() / speed, before, f"job{job}")
            go(down, 0.8, before, f"job{job}")
            go(down, rng.uniform(0.3, 0.6), before, f"job{job}")
            go(above, 0.8, after, f"job{job}")
        if rng.random() < 0.25:
            go(HOME, 2.5, 0, "idle")
            go(HOME, 1 + rng.exponential(8), 0, "idle")
    return np.array(poses[:ticks]), np.array(masses[:ticks]), np.array(activity[:ticks])


def simulate(seed=0, duration=900, fault=None, fault_time=180, severity=1.0) -> Run:
    """`fault` is None or a key of FAULTS."""
    culprits = FAULTS[fault] if fault else ()
    ticks = int(duration * RATE)
    plan_rng, drift_rng, noise_rng = streams(seed, 3)
    command, mass, activity = _plan(plan_rng, ticks)
    speed = np.diff(command, axis=0, prepend=command[:1]) * RATE
    spans = fault_spans(fault, fault_time, duration, {"collision": 0.2})
    on = active(spans, ticks, RATE)

    friction = friction_drift(drift_rng, ticks, 6, RATE)
    strength, offset = np.ones((ticks, 6)), np.zeros((ticks, 6))
    play_inertia, push = np.full(ticks, 1e12), np.zeros(ticks)  # A vast inertia locks the play.
    if fault == "friction":
        friction[on, 2] *= 1 + 0.3 * severity
    elif fault == "wear":
        friction[:, 2] *= np.linspace(1, 1 + severity, ticks)
    elif fault == "weak_motor":
        strength[on, 1] = 0.8**severity
    elif fault == "encoder_offset":
        offset[on, 1] = np.radians(2 * severity)
    elif fault == "backlash":
        play_inertia[on] = 0.01
    elif fault == "collision":
        push[on] = 40 * severity
    elif fault == "payload":
        spans = [(np.argmax(on & (mass > 0)) / RATE, duration)]
        mass[on & (mass > 0)] = 2 + 1.5 * severity
    mass = np.convolve(mass, np.ones(10) / 10)[:ticks]  # The table hands the weight over in 0.2 s.

    model = mujoco.MjModel.from_xml_string(XML)
    state = mujoco.MjData(model)
    dofs = np.array([model.joint(name).dofadr[0] for name in JOINTS])
    part, forearm, gap = model.body("part").id, model.body("forearm").id, model.joint("play").id
    model.jnt_range[gap] *= severity if fault == "backlash" else 1
    state.qpos[dofs] = HOME
    integral, raw = np.zeros(6), np.empty((ticks, 3, 6))
    for tick in [0] * (3 * RATE) + list(range(ticks)):  # It settles for 3 s first.
        model.dof_frictionloss[dofs] = DRY * friction[tick]
        model.dof_damping[dofs] = VISCOUS * friction[tick]
        model.actuator_gainprm[:, 0] = KP * strength[tick]
        model.actuator_biasprm[:, 1] = -KP * strength[tick]
        model.actuator_biasprm[:, 2] = -KV * strength[tick]
        model.body_mass[part] = 0.001 + mass[tick]
        model.dof_armature[gap] = play_inertia[tick]
        state.xfrc_applied[forearm, 1:3] = push[tick] * 0.707
        state.ctrl[:] = command[tick] - offset[tick] + KV / KP * speed[tick] + integral
        mujoco.mj_step(model, state, SUBSTEPS)
        raw[tick] = state.qpos[dofs], state.qvel[dofs], state.actuator_force
        integral += 3 / RATE * (command[tick] - offset[tick] - raw[tick, 0])

    noise = noise_rng.normal(size=raw.shape)
    position = quantise(raw[:, 0] + offset + 2e-5 * noise[:, 0], 2 * np.pi / 2**16)
    velocity = quantise(raw[:, 1] + 0.003 * noise[:, 1], 0.001)
    effort = quantise(raw[:, 2] / strength + EFFORT_NOISE * noise[:, 2], 0.01)  # From the current.
    names = [f"/joint_states.{j}.{f}" for f in ("position", "velocity", "effort") for j in JOINTS]
    names += [f"/joint_commands.{joint}.position" for joint in JOINTS]
    data = np.hstack([position, velocity, effort, command])
    return Run("arm", data, names, spans, culprits, activity, RATE)
