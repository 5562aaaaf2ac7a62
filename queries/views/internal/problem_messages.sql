-- What comes with each problem's text: its context, message by message, and then its own pictures.
-- Grain: one row per (benchmark, problem, position).
-- `kind` is system, example, earlier (a turn of a conversation) or pictures. Any part may be one.
with sized as (
    select
        benchmark, id as problem, text_ids, images, examples,
        [message[1] for message in context] as roles,
        [message[2]::integer for message in context] as sizes
    from problem_added
),
spans as (
    select *, unnest(roles) as role, generate_subscripts(roles, 1) as position from sized
),
context_messages as (
    select
        benchmark, problem, position, role,
        case
            when position = 1 and role = 'system' then 'system'
            when position <= examples + (roles[1] = 'system')::integer then 'example'
            else 'earlier'
        end as kind,
        2 + images + list_sum(sizes[1:position])::bigint as last_part,
        text_ids[last_part - sizes[position] + 1:last_part] as part_ids
    from spans
)
select benchmark, problem, position, role, kind, part_ids from context_messages
union all
select benchmark, problem, len(roles) + 1, 'user', 'pictures', text_ids[3:2 + images]
from sized
where images > 0
