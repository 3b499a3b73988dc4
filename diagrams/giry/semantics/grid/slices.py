"""The distribution of a lattice's first wire, from slices through its nodes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from giry.semantics.grid.bodies import Body
from giry.semantics.grid.estimates import Array, Estimate, added
from giry.semantics.grid.landmarks import Cuts
from giry.semantics.grid.lattice import Lattice, Settled, Unfit, unwarped, warped
from giry.semantics.grid.line import Line
from giry.semantics.grid.modes import Mode
from giry.semantics.grid.panels import Panels, first_panels
from giry.semantics.grid.placing import bound_at, placed
from giry.semantics.grid.profiles import Profile
from giry.semantics.grid.scopes import Scope


class SlicedLattice(Lattice):
    """Its frames are triangular, so that the first wire moves along the first axis alone."""

    def find_modes(self, scope: Scope) -> list[Mode]:
        modes = super().find_modes(scope)
        triangles = (np.linalg.qr(mode.frame.T).R.T for mode in modes)
        return [mode._replace(frame=lower * np.sign(lower.diagonal())) for mode, lower in zip(modes, triangles)]

    def profile(self, scope: Scope) -> Profile | None:
        try:
            settled = self.settle(scope)
        except Unfit:
            return None
        found = _Slices(self, settled).profile(scope)
        gap = found and abs(found.log_mass - float(settled.total.log[0]))
        return found and replace(found, error=found.error + float(settled.total.error[0]) + (gap or 0))


class _Slices(Line):
    """At any value of the first wire, the others take the nodes of the lattice's nearest plane."""

    def __init__(self, lattice: Lattice, settled: Settled) -> None:
        super().__init__(lattice.block[0], Body((), (), ()))
        self.lattice, self.settled = lattice, settled

    def start(self, scope: Scope) -> Panels:
        cuts = []
        for mode in self.settled.modes:
            inner, _ = self.lattice.placed(scope, mode.centre, np.outer([0, 1], mode.frame[:, 0]))
            at, beside = inner.full(self.wire.symbol).reshape(2, 1, 1)
            cuts.append(Cuts(at, 0 * at, np.abs(beside - at), sharp=False))
        return first_panels(bound_at(self.wire.lo, -np.inf, scope), bound_at(self.wire.hi, np.inf, scope), cuts, False)

    def at_nodes(self, panels: Panels, scope: Scope) -> Estimate:
        offsets, slopes = panels.nodes()
        inner, (x, lo, hi) = placed(self.wire, panels, offsets, scope), self.wire
        gaps = [inner.full(gap) for gap in (lo and x - lo, hi and hi - x) if gap]
        stretch = np.log(sum(1 / gap for gap in gaps)) if gaps else 0
        z = self.lattice.coordinate(self.wire, inner)
        parts = [self._density(i, z, 0 if gaps else inner.low(x), scope) for i in range(len(self.settled.modes))]
        return added(parts).weighed(slopes.ravel() + stretch)

    def _density(self, index: int, z: Array, low: Array | float, scope: Scope) -> Estimate:
        """One mode's part of the density in the first coordinate."""
        _, modes, levels, spacing = self.settled
        mode, steps = modes[index], levels[index].steps
        u = unwarped(((z - mode.centre[0]) + low) / mode.frame[0, 0])
        planes = [steps[steps[:, 0] == plane, 1:] * spacing for plane in np.round(u / spacing)]
        sizes = np.array([len(plane) for plane in planes])
        if not sizes.any():
            return Estimate.of(np.full(len(z), -np.inf))
        points = np.column_stack([np.repeat(u, sizes), np.concatenate(planes)])
        sums = self.lattice.nodes(scope, modes, mode, points).pooled((np.cumsum(sizes) - sizes)[sizes > 0])
        volume = (steps.shape[1] - 1) * np.log(spacing) - np.log(mode.frame[0, 0]) - warped(u[:, None])[1]
        return sums.placed(sizes > 0, len(z)).weighed(np.nan_to_num(volume))
