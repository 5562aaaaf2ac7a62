-- What did the models say?
-- Grain: one row per (path).
--   seq: the reply's event
--   path: the step
--   split: train or test
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method; or opening (shared by all), trial, reflection, grading or panel
--   strategy: the strategy being followed or audited
--   kind: opening, turn, summary or certificate; mutations, audit, verdict, preference or grade
--     for a structured reply; call for a program's call to a model, and output for its result
--   phase: from 1; 0 for an opening
--   round: from 1
--   member: who spoke; null for an output
--   text: the reply
--   reasoning: what the model thought first, where the provider returns it
--   answer: the final answer that the turn states, if any
--   correct: whether that answer is right; null if it states none, or has not been scored
--   seat: the speaker's number on the roster; null for a structured reply
--   pool: the pool being judged, where a method judges within steps of its own
--   score: what a Python grader gave it
--   feedback: what the user's own grader said of it
--   edited: whether the user wrote it, with `fork --edit`
-- DuckDB would fetch 2,048 rows' texts at once, and hold four copies. The join only quarters that.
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
