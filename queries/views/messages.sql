-- What was said? A turn that uses tools is one message: its last reply.
-- Grain: one row per (path).
--   seq: the number of the event that records it
--   path: the name of its step
--   split: train or test
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method. Work outside any method is opening (shared by all methods), trial,
--     reflection, grading or panel
--   strategy: the strategy being followed or audited
--   kind: opening, turn, summary or certificate for a member's turn; mutations, audit, verdict,
--     preference or grade for a reply in JSON; call for a reply to a program; output for what a
--     program printed, or a method returned as plain text
--   phase: from 1; 0 for an opening
--   round: from 1
--   member: who spoke; null for an output
--   text: what was said
--   reasoning: what the model thought first, if the provider returns that
--   answer: the final answer that the turn states, if any
--   correct: whether that answer is right; null if it states none, or has not been scored
--   seat: the speaker's seat in the team, from 0; null unless it is a member's turn
--   pool: the name of the pool being judged, if the method judges more than one
--   score: the score from a Python grader
--   feedback: what your own grader said about it
--   edited: whether a user wrote it, with `sat fork --edit`
-- The join changes no row. It makes DuckDB fetch texts 512 rows at a time and not 2,048, which
-- would take too much memory when replies are long.
with quartered as (
    from (select *, row_number() over () - 1 as position from replies)
    join range(4) as quarters (quarter) on (position // 512 - quarter) % 4 = 0
)
select
    seq, path, split, benchmark, problem, repeat, method, strategy, kind, phase, round, member,
    text_of(text_id) as text, nullif(text_of(reasoning_id), '') as reasoning, answer,
    if(answer is null and not correct, null, correct) as correct,
    seat, pool, score, feedback, edited
from quartered
