-- What did each method answer on each test problem? A pending answer has no row.
-- Grain: one row per (benchmark, problem, method, repeat).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   method: the method, or member:NAME for a member on its own
--   repeat: from 0
--   answer: the final answer; null if there is none, which counts as wrong
--   correct: whether the answer is right
--   unanswered_reason: why there is no answer: no_answer, or how the reply ended, such as length
--   turn: the path of the reply that gave the answer
--   seq: the number of the event that records it
--   counted: whether figures include it. Those of a stopped run cover only the problems that come
--     before the first gap in the seeded order
--   score: from 0 to 1. Only a Python grader gives partial credit
--   feedback: what your own grader said about it
--   team_skipped: whether `skip_when_unanimous` took the members' answer. If so, it has no
--     certificates, judgement or conversation
select
    given.* exclude (score, feedback), faulted is not null as counted,
    coalesce(score, correct::double) as score, feedback,
    skips.seq is not null as team_skipped
from given
left join prefixes using (benchmark, problem, method, repeat)
left join skips using (benchmark, problem, method, repeat)
