# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Lab 2. The 2-DOF model
#
# At higher speeds, tire slip matters: a tire needs a slip angle to produce a lateral force. With the lateral
# velocity $v$, the yaw rate $r$ and the forward speed $u$, the linear single-track model is
#
# $$m(\dot v + u r) = F_f + F_r, \qquad I_z \dot r = a F_f - b F_r$$
#
# $$F_f = C_f\left(\delta - \frac{v + a r}{u}\right), \qquad F_r = -C_r\,\frac{v - b r}{u}$$
#
# ## Understeer
#
# In steady-state cornering, the yaw-rate gain and the understeer gradient are
#
# $$\frac{r}{\delta} = \frac{u}{L + K u^2}, \qquad K = \frac{m}{L}\left(\frac{b}{C_f} - \frac{a}{C_r}\right)$$
#
# With $K > 0$ the car understeers, and the gain peaks at the characteristic speed $u = \sqrt{L/K}$. With $K < 0$ it
# oversteers, and the gain grows without bound as the speed approaches the critical speed $\sqrt{-L/K}$.

# %%
import chassis_gym as cg
import control
import matplotlib.pyplot as plt
import numpy as np

sedan = cg.load_vehicle("sedan")
cars = {"understeer": sedan, "oversteer": sedan.replace(rear_cornering_stiffness=55e3)}
speeds = np.arange(5, 51, 2.5)

_, (gain_axes, pole_axes) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for (label, car), color in zip(cars.items(), ("C0", "C1"), strict=True):
    L, K = car.wheelbase, car.understeer_gradient
    plants = [cg.linearize(car, "single_track", speed=u)["yaw_rate", "steer"] for u in speeds]
    poles = np.array([plant.poles() for plant in plants])
    is_stable = poles.real.max(axis=1) < 0
    formula_gains = speeds / (L + K * speeds**2)
    model_gains = np.array([plant.dcgain() for plant in plants])
    gain_axes.plot(speeds[is_stable], formula_gains[is_stable], color=color, label=label)
    gain_axes.plot(speeds[is_stable], model_gains[is_stable], "o", color=color)
    pole_axes.scatter(poles.real, poles.imag, s=np.repeat(speeds, 2), color=color)
    print(f"{label}: K = {np.degrees(K * 9.81):.2f} deg/g, sqrt(L / |K|) = {np.sqrt(L / abs(K)):.1f} m/s")
gain_axes.set(xlabel="Speed, m/s", ylabel="r / δ, 1/s", ylim=(0, 30))
gain_axes.set_title("Yaw-rate gain: formula (lines) and model (markers)")
pole_axes.set(xlabel="Real part, 1/s", ylabel="Imaginary part, rad/s")
pole_axes.set_title("Poles; marker size increases with speed")
pole_axes.axvline(0, color="k", linewidth=0.8)
gain_axes.legend()
plt.show()

# %% [markdown]
# ## Poles and the Bode plot
#
# The poles are the roots of $s^2 + 2\zeta\omega s + \omega^2 = 0$, with
#
# $$\omega^2 = \frac{C_f C_r L}{m I_z u^2}\,(L + K u^2), \qquad
#   2\zeta\omega = \frac{C_f + C_r}{m u} + \frac{a^2 C_f + b^2 C_r}{I_z u}$$
#
# An understeering car is therefore stable at every speed, at the cost of a lower damping ratio.

# %%
_, (gain_axes, phase_axes) = plt.subplots(2, sharex=True, layout="constrained")
frequencies_hz = np.geomspace(0.05, 5, 200)
for u in (10, 25, 50):
    plant = cg.linearize(sedan, "single_track", speed=u)["yaw_rate", "steer"]
    response = control.frequency_response(plant, 2 * np.pi * frequencies_hz)
    gain_axes.semilogx(frequencies_hz, response.magnitude, label=f"{u} m/s")
    phase_axes.semilogx(frequencies_hz, np.degrees(response.phase))
gain_axes.set(title="Frequency response from steer angle to yaw rate", ylabel="Gain, 1/s")
phase_axes.set(xlabel="Frequency, Hz", ylabel="Phase, deg")
gain_axes.legend()
plt.show()

# %% [markdown]
# ## The limit of the linear range
#
# The force of a real tire saturates, and load transfer further reduces an axle's grip. This figure compares three
# models in steady-state cornering on the same circle. As a rule of thumb, the linear model is valid up to 0.4 g.

# %%
_, axes = plt.subplots(subplot_kw={"xlabel": "Lateral acceleration, g", "ylabel": "Steer angle − L / R, deg"})
for model, tire in [
    ("single_track", "linear"),
    ("single_track", "magic_formula"),
    ("eight_dof", "magic_formula"),
]:
    circles = cg.steady_cornering(sedan, model, tire=tire).circles
    axes.plot(circles.ay / 9.81, np.degrees(circles.understeer_angle), label=f"{model}, {tire}")
axes.set(xlim=(0, 1), ylim=(0, 5))
axes.legend()
plt.show()

# %% [markdown]
# ## Exercise
#
# Choose the cornering stiffnesses. In a step steer at 100 km/h, the yaw rate must reach 90% of its steady-state value
# within 0.2 s and overshoot by at most 8%. The understeer gradient must be at least 1 deg/g. Each stiffness is for a
# whole axle, in N/rad, and is at most 200,000. First calculate $K$, $\omega$ and $\zeta$ by hand. Which axle has the
# larger effect?

# %%
MINE = {"front_cornering_stiffness": 100e3, "rear_cornering_stiffness": 85e3}

modified_car = sedan.replace(**MINE)
measures = cg.run_maneuver("step", modified_car, "single_track", speed="100km/h").attrs["measures"]
response_time, overshoot = measures["yaw_rate_response_time"], measures["yaw_rate_overshoot"]
understeer = np.degrees(modified_car.understeer_gradient * 9.81)
passed = response_time <= 0.2 and overshoot <= 0.08 and understeer >= 1 and max(MINE.values()) <= 200e3
print("Passed" if passed else "Failed")
print(f"Response time {response_time:.3f} s, overshoot {overshoot:.1%}, understeer {understeer:.2f} deg/g")
