-- Which teammates' replies had a member been sent, when it changed its answer?
-- Grain: one row per (path, position, speaker).
-- A request holds each reply that it quotes as a part of its own, and records the speaker's seat.
-- A user's method may pass on a reply's bare text. It then counts for everyone who said it.
with sent as (
    select
        path,
        any_value(messages) as messages, any_value(text_ids) as text_ids, any_value(quoted) as quoted
    from quotations
    semi join changes using (path)
    group by path
),
parts as (
    select
        path,
        unnest(text_ids) as text_id,
        unnest(flatten([repeat([message[1]], message[2]::integer) for message in messages])) as role,
        unnest(range(len(text_ids))) as position,
        unnest([quoted[index::integer] for index in range(len(text_ids))]) as quoted_seat
    from sent
)
select distinct parts.path, position, said.seat as speaker, said.answer, said.correct
from parts
join changes using (path)
join replies as said using (benchmark, problem, repeat, text_id)
where role = 'user' and said.seat = coalesce(quoted_seat, said.seat) and said.seat != changes.seat
    and said.seq < changes.seq and said.method in (changes.method, 'opening')
