-- The answers for which no team was convened, because the members' openings all agreed.
-- Grain: one row per (benchmark, problem, method, repeat).
select place.benchmark, place.problem, place.method, place.repeat, seq
from team_skipped
