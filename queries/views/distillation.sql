-- Which right certificates on training problems could be examples for fine-tuning?
-- Grain: one row per (strategy, problem).
--   benchmark: the training benchmark
--   problem: the problem's id
--   strategy: the strategy that produced the certificate
--   messages: a chat: any system text and earlier turns, the problem, and the certificate as the
--     assistant's reply. A picture is only a stand-in
--   edited: whether the run is edited, so that a user may have written or influenced it
with statements as (
    select benchmark, problem, statement from problems where split = 'train'
),
preambles as (
    select
        benchmark, problem,
        list({role: role, content: texts_of(part_ids)} order by position)
            filter (kind in ('system', 'earlier')) as earlier,
        any_value(texts_of(part_ids)) filter (kind = 'pictures') as pictures
    from problem_messages
    semi join statements using (benchmark, problem)
    group by benchmark, problem
)
select
    benchmark, problem, strategy,
    coalesce(earlier, []) || [
        {role: 'user', content: concat(pictures, statement)},
        {role: 'assistant', content: text_of(text_id)}
    ] as messages,
    (select edited from setup) as edited
from replies
join statements using (benchmark, problem)
left join preambles using (benchmark, problem)
where method = 'trial' and kind = 'certificate' and correct
