"""Random models whose answers are known in closed form, with locations and scales from 1e-6 to 1e6.

Each gives the body of a block that returns one wire, and that wire's mean and variance and the log evidence, to 60
digits. A moment that does not exist is None.
"""

import random

import mpmath as mp

import giry

mp.mp.dps = 60


def text(x):
    return f"({mp.nstr(x, 40)})"


def listed(xs):
    return "[" + ", ".join(mp.nstr(x, 40) for x in xs) + "]"


def short(x):
    return mp.mpf(f"{float(x):.4g}")


def scale(r, decades=6):
    return short(10 ** r.uniform(-decades, decades))


def location(r):
    return r.choice([-1, 1]) * scale(r)


def near(r, centre, spread):
    return centre + short(spread * r.gauss(0, 1) * r.choice([1, 1, 5]))


def log_normal(y, mean, var):
    return -((y - mean) ** 2) / (2 * var) - mp.log(2 * mp.pi * var) / 2


def updated(mean, var, y, noise):
    gain = var / (var + noise**2)
    return mean + gain * (y - mean), var * (1 - gain), log_normal(y, mean, var + noise**2)


def normal_normal(r):
    m, s, noise = location(r), scale(r), scale(r)
    y = near(r, m, mp.hypot(s, noise))
    return f"x ~ Normal({text(m)}, {text(s)}) observe {text(y)} ~ Normal(x, {text(noise)})", *updated(m, s**2, y, noise)


def two_peaks(r):
    centre, noise = location(r), scale(r)
    parts = [(w, near(r, centre, noise), short(noise * scale(r, 4))) for w in (mp.mpf("0.25"), mp.mpf("0.75"))]
    after = [(w, *updated(m, s**2, centre, noise)) for w, m, s in parts]
    mass = sum(w * mp.exp(log) for w, _, _, log in after)
    mean = sum(w * mp.exp(log) * m for w, m, _, log in after) / mass
    var = sum(w * mp.exp(log) * (v + (m - mean) ** 2) for w, m, v, log in after) / mass
    prior = " + ".join(f"{w} * Normal({text(m)}, {text(s)})" for w, m, s in parts)
    return f"x ~ {prior} observe {text(centre)} ~ Normal(x, {text(noise)})", mean, var, mp.log(mass)


def gamma_poisson(r):
    a, b = scale(r, 2), scale(r)
    exposure = short(b * scale(r, 3))
    ks = [int(min(a / b * exposure, 1e4) * r.uniform(0.7, 1.4)) for _ in range(r.randint(1, 8))]
    shape, rate = a + sum(ks), b + len(ks) * exposure
    log = a * mp.log(b) - shape * mp.log(rate) + mp.loggamma(shape) - mp.loggamma(a)
    log += sum(k * mp.log(exposure) - mp.loggamma(k + 1) for k in ks)
    body = f"x ~ Gamma({text(a)}, rate={text(b)}) for k in {ks} {{ observe k ~ Poisson(x * {text(exposure)}) }}"
    return body, shape / rate, shape / rate**2, log


def beta_binomial(r):
    a, b, n = scale(r, 2.5), scale(r, 2.5), int(10 ** r.uniform(0, 6))
    k = r.choice([0, n, r.randint(0, n)])
    p, q = a + k, b + n - k
    log = mp.log(mp.binomial(n, k) * mp.beta(p, q) / mp.beta(a, b))
    body = f"x ~ Beta({text(a)}, {text(b)}) observe {k} ~ Binomial({n}, x)"
    return body, p / (p + q), p * q / (p + q) ** 2 / (p + q + 1), log


def pareto_uniform(r):
    low, a = scale(r), short(r.uniform(0.2, 4))
    ys = [short(low * r.uniform(0.1, 3)) for _ in range(r.randint(1, 3))]
    top, shape = max(low, *ys), a + len(ys)
    var = top**2 * shape / (shape - 1) ** 2 / (shape - 2) if shape > 2 else None
    body = f"x ~ Pareto({text(low)}, {text(a)}) for y in {listed(ys)} {{ observe y ~ Uniform(0, x) }}"
    return body, shape * top / (shape - 1), var, mp.log(a * low**a / shape / top**shape)


def student(r):
    m, s, df = location(r), scale(r), short(10 ** r.uniform(-0.3, 1.5))
    var = s**2 * df / (df - 2) if df > 2 else None
    return f"x ~ StudentT({text(df)}, {text(m)}, {text(s)})", m if df > 1 else None, var, 0


def scale_mixture(r):
    m, a, b = location(r), short(r.uniform(0.3, 6)), scale(r)
    body = f"v ~ InvGamma({text(a)}, {text(b)}) x ~ Normal({text(m)}, var=v)"
    return body, m if a > 0.5 else None, b / (a - 1) if a > 1 else None, 0


def cauchy_pair(r):
    m, s = location(r), scale(r)
    t = short(s * scale(r, 4))
    y = near(r, m, s + t)
    d, width = y - m, s + t
    body = f"x ~ Cauchy({text(m)}, {text(s)}) observe {text(y)} ~ Cauchy(x, {text(t)})"
    return body, m + d * s / width, s * t * (1 + d**2 / width**2), mp.log(width / mp.pi / (width**2 + d**2))


def truncated(r):
    m, s, z = location(r), scale(r), short(r.uniform(-3, 20))
    hazard = mp.npdf(z) / mp.ncdf(-z)
    body = f"x ~ Normal({text(m)}, {text(s)}) observe x > {text(m + z * s)}"
    return body, m + s * hazard, s**2 * (1 + z * hazard - hazard**2), mp.log(mp.ncdf(-z))


def gamma_share(r):
    a, b, rate = scale(r, 0.7), scale(r, 0.7), scale(r)
    body = f"u ~ Gamma({text(a)}, rate={text(rate)}) v ~ Gamma({text(b)}, rate={text(rate)}) x = u / (u + v)"
    return body, a / (a + b), a * b / (a + b) ** 2 / (a + b + 1), 0


def mixed_counts(r):
    a, b = scale(r, 1), scale(r, 2)
    return f"u ~ Gamma({text(a)}, rate={text(b)}) x ~ Poisson(u)", a / b, a / b + a / b**2, 0


def dirichlet(r):
    alphas, k = [scale(r, 1.2) for _ in range(3)], r.randint(0, 2)
    p, whole = alphas[1] + (k == 1), sum(alphas) + 1
    body = f"ps ~ Dirichlet({listed(alphas)}) observe {k} ~ Categorical(ps) x = ps[1]"
    return body, p / whole, p * (whole - p) / whole**2 / (whole + 1), mp.log(alphas[k] / sum(alphas))


def mean_and_variance(r):
    m, s, a, n = location(r), scale(r, 3), short(r.uniform(1, 4)), r.randint(2, 30)
    b, ys = s**2, [near(r, m, s) for _ in range(n)]
    centre = (m + sum(ys)) / (n + 1)
    shape, rate = a + mp.mpf(n) / 2, b + sum((y - centre) ** 2 for y in [m, *ys]) / 2
    log = a * mp.log(b) - shape * mp.log(rate) + mp.loggamma(shape) - mp.loggamma(a)
    body = f"v ~ InvGamma({text(a)}, {text(b)}) x ~ Normal({text(m)}, var=v)"
    body += f" for y in {listed(ys)} {{ observe y ~ Normal(x, var=v) }}"
    return body, centre, rate / (shape - 1) / (n + 1), log - mp.log(n + 1) / 2 - n * mp.log(2 * mp.pi) / 2


def regression(r):
    size, n, noise, unit = r.choice([2, 3]), r.randint(1, 12), scale(r), scale(r, 3)
    sds = [short(noise * scale(r, 2) * 10 / unit**i) for i in range(size)]
    ts = [short(unit * r.uniform(0.5, 2)) for _ in range(n)]
    truth = [sd * r.gauss(0, 1) for sd in sds]
    ys = [mp.mpf(mp.nstr(sum(c * t**i for i, c in enumerate(truth)) + noise * r.gauss(0, 1), 9)) for t in ts]
    mean, cov, log = mp.zeros(size, 1), mp.diag([sd**2 for sd in sds]), 0
    for t, y in zip(ts, ys):
        row = mp.matrix([[t**i for i in range(size)]])
        var = (row * cov * row.T)[0] + noise**2
        log, gain = log + log_normal(y, (row * mean)[0], var), cov * row.T / var
        mean, cov = mean + gain * (y - (row * mean)[0]), cov - gain * row * cov
    priors = " ".join(f"{name} ~ Normal(0, {text(sd)})" for name, sd in zip("axc", sds))
    line = "a + x * t" + " + c * t^2" * (size == 3)
    body = f"{priors} for t, y in zip({listed(ts)}, {listed(ys)}) {{ observe y ~ Normal({line}, {text(noise)}) }}"
    return body, mean[1], cov[1, 1], log


def hierarchy(r):
    mean, s = location(r), scale(r)
    tau, noise = short(s * scale(r, 3)), short(s * scale(r, 3))
    ys = [near(r, mean, s + tau + noise) for _ in range(r.randint(2, 6))]
    body = f"x ~ Normal({text(mean)}, {text(s)})"
    body += f" for y in {listed(ys)} {{ t ~ Normal(x, {text(tau)}) observe y ~ Normal(t, {text(noise)}) }}"
    var, log = s**2, 0
    for y in ys:
        mean, var, step = updated(mean, var, y, mp.hypot(tau, noise))
        log += step
    return body, mean, var, log


def chain(r):
    mean, s = location(r), scale(r)
    drift, noise, ys = short(s * scale(r, 0.7)), short(s * scale(r, 0.7)), []
    start, var, log = f"x ~ Normal({text(mean)}, {text(s)})", s**2, 0
    for _ in range(r.randint(2, 10)):
        ys.append(mp.mpf(mp.nstr(near(r, mean, mp.sqrt(var + drift**2 + noise**2)), 20)))
        mean, var, step = updated(mean, var + drift**2, ys[-1], noise)
        log += step
    body = f"{start} for y in {listed(ys)} {{ x ~ Normal(x, {text(drift)}) observe y ~ Normal(x, {text(noise)}) }}"
    return body, mean, var, log


KINDS = [
    *(normal_normal, two_peaks, gamma_poisson, beta_binomial, pareto_uniform, student, scale_mixture, cauchy_pair),
    *(truncated, gamma_share, mixed_counts, dirichlet, mean_and_variance, regression, hierarchy, chain),
]


def trial(seed):
    """The model's source, its true error and the estimate. Both are None if the grid refuses it.

    Errors are relative to the sd, and for the log evidence to its size or 1. The mean's last bits are rounding.
    """
    body, mean, var, log = KINDS[seed % len(KINDS)](random.Random(seed))
    source = f"diagram model() {{ {body} return x }}"
    model = giry.parse(source)
    try:
        result = model.eval("model", method="grid", timeout=20)
    except giry.GiryError:
        return source, None, None
    if (result.mean() is None, result.sd() is None) != (mean is None, var is None):
        return source, mp.inf, result.error_estimate
    errors = [abs(result.log_mass - log) / max(1, abs(log))]
    if var is not None:
        errors += [(abs(result.mean() - mean) - 4e-16 * abs(mean)) / mp.sqrt(var), abs(result.sd() / mp.sqrt(var) - 1)]
    elif mean is not None:
        errors.append(abs(result.mean() - mean) / max(1, abs(mean)))
    return source, float(max(errors)), result.error_estimate
