"""Which of the likely poses stand, once each has met the others in a duel."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import rms_distance
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Hypothesis, Pool, chances
from regpipe.pipeline.verdict.duel import are_twins
from regpipe.pipeline.verdict.referee import Referee
from regpipe.pipeline.verify import Candidate

PLAUSIBLE = 0.6  # the chance that some pose of the pool is right
_CLEAN = 0.07  # conflict below which nothing speaks against a pose
_WIDE = 0.25  # overlap above which a clean fit is no accident
_CORNER, _MOST = 0.3, 0.7  # overlaps
_DWARFS = 2.0  # times the overlap
_SLIVER = 0.2  # overlap below which the search goes on, in case a larger fit exists
_LARGER = 1.4  # times the best pose's overlap: a smaller fit has less that could be contradicted
_COMPARABLE = 0.6  # of the best pose's overlap
_LOOSE = 0.002  # stiffness below which a slide is a rival, whatever its odds
SOFT = 0.01  # stiffness below which a pose's rivals may be places along a slide
_AS_STIFF = 0.4  # of the best pose's stiffness
_AS_CLEAN = 1.25, 0.02  # times the best pose's conflict, and besides
_BEHIND = 4.0  # log odds
_TRUSTED_ALONE = 2.2  # log odds
_SATURATED = 6.0  # log odds beyond which more of them tell one fit from another no better
_ON_THE_MESH = 0.1  # voxels, as an RMS: no accident lays all of a scan so near
_VERIFIED = 0.8  # voxels within which a refined pose is the one that was verified
_MOST_RIVALS = 23  # as a cube has


class Standing(NamedTuple):
    best: Hypothesis
    rivals: list[Hypothesis]  # that fit as well, for all that the scans can show
    others: list[Hypothesis]  # that are neither rivals nor refuted
    referee: Referee
    slides: bool = False  # whether the best pose is free to slide or spin
    inherited: float = 0.0  # log odds that it gains from the poses that it refuted

    @property
    def chances(self) -> np.ndarray:
        """Of the best, of its rivals, which all share theirs evenly, and of the others."""
        field, count = [self.best, *self.rivals, *self.others], 1 + len(self.rivals)
        odds = np.array([each.candidate.log_odds for each in field])
        odds[0] += self.inherited
        every = np.exp(odds - np.logaddexp.reduce(odds, initial=0))
        return np.r_[np.full(count, every[:count].mean()), every[count:]]

    def is_sure(self, confidence: float) -> bool:
        return bool(self.chances[0] >= confidence) and self.best.candidate.overlap > _SLIVER


def _fits_cleanly(candidate: Candidate, overlap: float = _WIDE) -> bool:
    return candidate.conflict < _CLEAN and candidate.overlap > overlap


def _is_likely(candidate: Candidate, best: Candidate) -> bool:
    """Odds tell right from wrong, but not one period from the next: a lead is not enough."""
    return candidate.log_odds > min(best.log_odds - _BEHIND, _TRUSTED_ALONE)


def _dwarfs(candidate: Candidate, best: Candidate) -> bool:
    """A corner fits many corners, and too little of the rest is in play to contradict it."""
    is_conceivable = candidate.log_odds > best.log_odds - 2 * _BEHIND
    is_better_all_round = (
        candidate.overlap > _DWARFS * best.overlap
        and candidate.inliers > best.inliers
        and candidate.conflict < best.conflict
    )
    is_larger = is_better_all_round or _fits_cleanly(candidate, _MOST)
    return is_conceivable and best.overlap < _CORNER and is_larger


def _host(pool: Pool, hypothesis: Hypothesis) -> Pair:
    """Where a pose is looked at closely: in its own pair, unless that is a coarser one."""
    return pool.first if hypothesis.pair.voxel > pool.first.voxel else hypothesis.pair


def _at_one_size(top: Hypothesis, rest: list[Hypothesis]) -> dict[Hypothesis, Candidate]:
    """The likely ones as the best one's pair sees them, since overlaps compare only there."""
    likely = [each for each in rest if _is_likely(each.candidate, top.candidate)]
    foreign = [each for each in likely if each.pair is not top.pair]
    poses = [each.pose_in(top.pair) for each in foreign]
    again = top.pair.verify(top.pair.refine(poses)) if poses else []
    return {each: each.candidate for each in likely} | dict(zip(foreign, again, strict=True))


def _is_twin(referee: Referee, best: Hypothesis, other: Hypothesis, seen: Candidate) -> bool:
    """Whether `other`, which is not refuted, is `best` again at another period or symmetry."""
    # Where two scans' cut ends coincide, they feign a little stiffness.
    is_as_stiff = seen.stiffness >= _AS_STIFF * (best.candidate.stiffness - SOFT)
    is_as_clean = seen.conflict < _AS_CLEAN[0] * best.candidate.conflict + _AS_CLEAN[1]
    is_far_behind = seen.log_odds < best.candidate.log_odds - _BEHIND
    readings = referee.read(best), referee.read(other)
    if is_as_stiff and seen.log_odds > _SATURATED:
        return are_twins(*readings, strictly=False)
    is_alike = is_as_stiff and is_as_clean and _is_likely(seen, best.candidate)
    return is_alike and are_twins(*readings, is_far_behind)


def _free_slides(referee: Referee, best: Hypothesis) -> list[Hypothesis]:
    """The poses a little way along the easiest motion that neither slip back nor are refuted."""
    poses = best.pair.repeats(best.candidate.pose, only_slides=True)
    slid = [best.at(best.pair.transform(pose)) for pose in poses]
    return [e for e in slid if not (referee.is_among(e, [best]) or referee.refutes(best, e))]


def _hold_duels(
    pool: Pool,
    referee: Referee,
    rest: list[Hypothesis],
    likely: dict[Hypothesis, Candidate],
    most: int,
) -> Standing:
    top = best = pool.ranked[0]
    others, met, rivals = {each: each for each in rest}, [top], list[Hypothesis]()
    for each, seen in likely.items():
        if each.pair is not top.pair and pool.is_among(Hypothesis(top.pair, seen), [top]):
            del others[each]
            continue
        if each.pair.voxel > top.pair.voxel and seen.log_odds < each.candidate.log_odds:
            others[each] = Hypothesis(top.pair, seen)  # A closer look outweighs a distant one.
        # On a solid, a pose that leaves much of the scan in the air is refuted by just that.
        is_comparable = seen.overlap > _COMPARABLE * top.candidate.overlap
        if len(rivals) >= most or not (is_comparable or referee.pair.views[1].is_solid):
            continue
        if not referee.is_among(each, met):
            met.append(each)
            is_close = each.candidate.log_odds > min(top.candidate.log_odds - _BEHIND, _SATURATED)
            if is_close and referee.refutes(each, best):
                best, rivals = each, [one for one in rivals if not referee.refutes(each, one)]
            elif (
                seen.overlap > _LARGER * best.candidate.overlap and best.candidate.overlap < _CORNER
            ):
                continue  # The odds decide.
            elif not referee.refutes(best, each):
                if not is_comparable or not _is_twin(referee, best, each, seen):
                    continue  # The odds decide.
                rivals.append(each)
        del others[each]
    # The odds said that one of these fits is right, and the duels say which.
    odds = [each.candidate.log_odds for each in met if each not in rivals and each not in others]
    inherited = float(np.logaddexp.reduce(odds)) - best.candidate.log_odds
    return Standing(best, rivals, list(others.values()), referee, inherited=inherited)


def contest(pool: Pool, most: int = _MOST_RIVALS) -> Standing:
    """It stops at `most` rivals."""
    top, *rest = pool.ranked
    referee = Referee(_host(pool, top))
    if not _fits_cleanly(top.candidate) and chances(pool.ranked).sum() < PLAUSIBLE:
        return Standing(top, [], rest, referee)
    likely = _at_one_size(top, rest)
    here = {each: each.candidate for each in rest if each.pair is top.pair} | likely
    larger = [each for each, seen in here.items() if _dwarfs(seen, top.candidate)][:1]
    for each in larger:
        rest.remove(each)
        likely.pop(each, None)
    standing = _hold_duels(pool, referee, rest, likely, most)
    field, inherited = [*larger, standing.best, *standing.rivals], standing.inherited
    best, rivals = field[0], field[1:]
    if referee.pair.views[1].is_solid and referee.read(best).misfit < _ON_THE_MESH:
        inherited = max(inherited, _BEHIND - best.candidate.log_odds)
    is_soft = best.candidate.stiffness < (SOFT if rivals else _LOOSE)
    slides = _free_slides(referee, best) if is_soft else []
    return Standing(best, rivals or slides, standing.others, referee, bool(slides), inherited)


def finish(pool: Pool, standing: Standing) -> Standing:
    """With the final refinement of the best pose, and the odds of the pose that it gives."""
    field, referee = [standing.best, *standing.rivals], standing.referee
    if standing.rivals and not any(map(pool.is_at_prior, field)):
        stay = Hypothesis(pool.first, *pool.first.refine_and_verify([pool.first.prior.matrix]))
        field += [stay] if _fits_cleanly(stay.candidate) and pool.is_at_prior(stay) else []
    # Where geometry cannot choose, the pose that the scans came in is likeliest.
    best = next((each for each in field if pool.is_at_prior(each)), standing.best)
    # What was cut away holds the pose too.
    whole = referee.pair if referee.pair.scans == pool.first.scans else pool.first
    (pose,) = whole.refine([best.pose_in(whole)], final=True)
    final, shared = best.at(whole.transform(pose)), best.shared
    if rms_distance(final.transform, best.transform, shared) > _VERIFIED * best.pair.voxel:
        final = Hypothesis(best.pair, best.pair.verify([final.candidate.pose])[0])
    rivals = [e.at(referee.pair.transform(referee.pose(e))) for e in field if e is not best]
    others = [each for each in standing.others if not pool.is_among(each, [final, *rivals])]
    return standing._replace(best=final, rivals=rivals, others=others)
