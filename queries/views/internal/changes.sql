-- Each change of answer. `flips` adds who had been heard, which is slow to work out.
-- Grain: one row per (path).
with spoken as (
    select *
    from replies
    where split = 'test' and seat is not null and method != 'opening'
        and (kind != 'turn' or round is not null)
        and benchmark not in (select benchmark from problem_added where answer_format = 'open')
),
in_order as (
    select
        *,
        lag(answer ignore nulls) over own as earlier_answer,
        lag(if(answer is null, null, correct) ignore nulls) over own as earlier_correct,
        bool_or(kind = 'opening') over own as opened_afresh,
        lag(if(kind = 'opening', null, {seat: seat, member: member}))
            over conversation as previous
    from spoken
    window
        conversation as (partition by benchmark, problem, repeat, method, strategy order by seq),
        own as (partition by benchmark, problem, repeat, method, strategy, seat order by seq)
),
openings as (
    select
        benchmark, problem, repeat, seat, method as opener,
        answer as opening_answer, correct as opening_correct
    from replies
    where split = 'test' and kind = 'opening' and strategy is null
),
started as (
    select in_order.*, if(openings_by_method[method] = 'none', method, 'opening') as opener
    from in_order
    cross join setup
),
compared as (
    select
        path, benchmark, problem, repeat, method, strategy, phase, round, member, seat, seq,
        coalesce(earlier_answer, if(opened_afresh, null, opening_answer)) as from_answer,
        answer as to_answer,
        coalesce(earlier_correct, opening_correct) as from_correct,
        correct as to_correct,
        if((strategy is not null or phase is not null) and previous.seat != seat, previous.member, null)
            as after_member
    from started
    left join openings using (benchmark, problem, repeat, seat, opener)
)
select *
from compared
where from_answer != to_answer and not coalesce(from_correct and to_correct, false)
