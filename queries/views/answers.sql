-- What did each method answer on the test problems? Pending answers have no row.
-- Grain: one row per (benchmark, problem, method, repeat).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   method: a member alone is member:NAME
--   repeat: from 0
--   answer: null if there is none, which counts as wrong
--   correct: whether the answer is right
--   unanswered_reason: no_answer, or how the reply ended
--   turn: the path of the reply that gave the answer
--   seq: the event that records it
--   counted: whether it is in the fair prefix that an unfinished run's figures cover
--   score: from 0 to 1. Only a Python grader gives anything between
--   feedback: what the user's own grader said of it
--   team_skipped: whether `skip_when_unanimous` took the members' answer, so that it has no pool
select
    given.* exclude (score, feedback), faulted is not null as counted,
    coalesce(score, correct::double) as score, feedback,
    skips.seq is not null as team_skipped
from given
left join prefixes using (benchmark, problem, method, repeat)
left join skips using (benchmark, problem, method, repeat)
