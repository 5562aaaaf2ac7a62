-- Every message with its place, answer and grade, but not its text.
-- Grain: one row per (path).
-- Of a turn that uses tools, only the last reply is a message. Each call of a program is one.
with said as (
    select * exclude (call_ids) from received where tool_calls = 0 or kind = 'call'
    union all by name
    select
        seq, path, place.split, place.benchmark, place.problem, place.repeat, place.method,
        place.strategy, 'output' as kind, false as repair, 'deployment' as stage, 'stop' as finish,
        false as edited, text_ids[1] as text_id
    from output_returned
)
select said.*, answer, graded.seq is not null as graded, correct, score, feedback
from said
left join answer_extracted on answer_extracted.path = said.path || '/answer'
left join graded on graded.path = said.path || '/grade'
order by benchmark, problem, said.seq
