"""A planar body on two skids, with a massless two-link arm. SI units; x is forward and z up."""

import cmath
import math
from collections.abc import Sequence

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array

# The entries of a state. The first five are the pose.
X, Z, PITCH, SHOULDER, ELBOW, X_SPEED, Z_SPEED, PITCH_SPEED = range(8)

HALF_LENGTH, HALF_HEIGHT, LINK = 0.1, 0.03, 0.1
_MASS, _INERTIA, _GRAVITY = 1.0, 0.005, 9.81
_STIFFNESS, _DAMPING, _STICTION = 2000.0, 20.0, 200.0
_SERVO_LAG, _SERVO_SPEED = 0.05, 3.0


@kernel(inline=True)
def _contact(
    state: Array, x: float, z: float, x_speed: float, z_speed: float, friction: float
) -> tuple[float, float, float]:
    """Return the floor's force and torque on a point at (x, z) from the centre of mass.

    The speeds are those that the joints give the point.
    """
    height = state[Z] + z
    if height >= 0:
        return 0.0, 0.0, 0.0
    x_speed += state[X_SPEED] - state[PITCH_SPEED] * z
    z_speed += state[Z_SPEED] + state[PITCH_SPEED] * x
    up = max(0.0, -_STIFFNESS * height - _DAMPING * z_speed)
    along = -min(max(_STICTION * x_speed, -friction * up), friction * up)
    return along, up, x * up - z * along


@kernel(inline=True)
def _servo_speed(target: float, angle: float) -> float:
    return min(max((target - angle) / _SERVO_LAG, -_SERVO_SPEED), _SERVO_SPEED)


@kernel
def simulate(
    state: Array,
    shoulder_target: float,
    elbow_target: float,
    skid_friction: float,
    tip_friction: float,
    seconds: float,
    substeps: int,
) -> float:
    """Advance `state` by semi-implicit Euler steps, and return its x."""
    dt = seconds / substeps
    for _ in range(substeps):
        shoulder_speed = _servo_speed(shoulder_target, state[SHOULDER])
        elbow_speed = _servo_speed(elbow_target, state[ELBOW])
        cos, sin = math.cos(state[PITCH]), math.sin(state[PITCH])
        ahead_x, ahead_z = HALF_LENGTH * cos, HALF_LENGTH * sin
        above_x, above_z = -HALF_HEIGHT * sin, HALF_HEIGHT * cos
        angle = state[PITCH] + state[SHOULDER]
        fore_x, fore_z = (
            LINK * math.cos(angle + state[ELBOW]),
            LINK * math.sin(angle + state[ELBOW]),
        )
        arm_x, arm_z = LINK * math.cos(angle) + fore_x, LINK * math.sin(angle) + fore_z

        front = _contact(state, ahead_x - above_x, ahead_z - above_z, 0.0, 0.0, skid_friction)
        rear = _contact(state, -ahead_x - above_x, -ahead_z - above_z, 0.0, 0.0, skid_friction)
        tip = _contact(
            state,
            ahead_x + above_x + arm_x,
            ahead_z + above_z + arm_z,
            -shoulder_speed * arm_z - elbow_speed * fore_z,
            shoulder_speed * arm_x + elbow_speed * fore_x,
            tip_friction,
        )

        state[X_SPEED] += dt / _MASS * (front[0] + rear[0] + tip[0])
        state[Z_SPEED] += dt / _MASS * (front[1] + rear[1] + tip[1]) - dt * _GRAVITY
        state[PITCH_SPEED] += dt / _INERTIA * (front[2] + rear[2] + tip[2])
        state[X] += dt * state[X_SPEED]
        state[Z] += dt * state[Z_SPEED]
        state[PITCH] += dt * state[PITCH_SPEED]
        state[SHOULDER] += dt * shoulder_speed
        state[ELBOW] += dt * elbow_speed
    return state[X]


def arm_points(pose: Sequence[float]) -> list[complex]:
    """Return where the shoulder, the elbow and the tip are, each as x + iz."""
    x, z, pitch, shoulder, elbow = pose
    arm = [complex(x, z) + cmath.rect(1, pitch) * complex(HALF_LENGTH, HALF_HEIGHT)]
    for angle in (pitch + shoulder, pitch + shoulder + elbow):
        arm.append(arm[-1] + cmath.rect(LINK, angle))
    return arm
