-- When did a member change its answer on a test problem? Open responses are left out.
-- Grain: one row per (path).
--   path: the path in `messages` of the turn with the new answer
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method
--   strategy: the strategy being followed
--   phase: from 1; null in a certificate
--   round: from 1
--   member: the member that changed its answer
--   from_answer: the last answer that it had given in this conversation or in its opening
--   to_answer: its new answer
--   from_correct: whether the old answer was right
--   to_correct: whether the new one is
--   after_member: who spoke just before; null if nobody had, or if the members spoke at once
--   peers_seen: how many teammates' replies it had been shown
--   peers_agreeing: how many of those teammates had last given its new answer, in the replies shown
with latest as (
    select path, speaker, arg_max({answer: answer, correct: correct}, (answer is not null, position)) as held
    from heard
    group by path, speaker
)
select
    path, benchmark, problem, repeat, method, strategy, phase, round, member,
    from_answer, to_answer, from_correct, to_correct, after_member,
    count(speaker) as peers_seen,
    count(speaker) filter (held.answer = to_answer or (held.correct and to_correct)) as peers_agreeing
from changes
left join latest using (path)
group by all
order by benchmark, problem, path
