-- Each conversation's turns in reading order, after the shared openings that it starts from.
-- Grain: one row per (benchmark, problem, repeat, method, followed).
-- `followed` is the strategy, or null. Openings, and a round outside any phase, were asked for
-- together, so they are ordered by seat and not by arrival. A method that reads none of the
-- team's openings may draw a set of its own, which its strategies then share.
with spoken as (
    select
        *,
        {path: path, seat: seat, kind: kind, answer: answer, correct: correct, text_id: text_id} as turn,
        if(
            kind = 'opening' or (phase is null and round is not null),
            min(seq) over (partition by benchmark, problem, repeat, method, strategy, kind, round),
            seq
        ) as moment,
        method = 'opening' or (kind = 'opening' and strategy is null
            and coalesce(openings_by_method[method], 'all') = 'none') as is_shared
    from replies
    cross join (select openings_by_method from setup)
    where seat is not null or kind in ('call', 'output')
),
own as (
    select
        split, benchmark, problem, repeat, method, strategy,
        list(turn order by moment, seat, len(path), path) as turns,
        bool_or(kind = 'opening') as opened_afresh,
        bool_or(edited) as edited,
        coalesce(sum(output_tokens), 0) as output_tokens
    from spoken
    where not is_shared
    group by split, benchmark, problem, repeat, method, strategy
),
openings_read as (
    select place.benchmark, place.problem, place.repeat, place.method, openings_read as members
    from answer_given
),
shared as (
    select
        own.benchmark, own.problem, own.repeat, own.method, own.strategy,
        list(turn order by seat) as openings,
        bool_or(spoken.edited) as opening_edited,
        sum(spoken.output_tokens) as opening_tokens
    from own
    join spoken using (benchmark, problem, repeat)
    left join (select benchmark, member as best_member from best_member_chosen) using (benchmark)
    left join openings_read as used
        on (used.benchmark, used.problem, used.repeat, used.method)
            = (own.benchmark, own.problem, own.repeat, own.method)
    where is_shared and not opened_afresh
        and case coalesce(openings_by_method[own.method], 'all')
            when 'all' then spoken.method = 'opening'
            when 'best' then spoken.method = 'opening' and member = best_member
            when 'read' then spoken.method = 'opening' and member in used.members
            when 'none' then spoken.method = own.method
        end
    group by all
)
select
    own.benchmark, own.problem, own.repeat, own.method, own.strategy as followed,
    split = 'train' as in_training,
    coalesce(openings, []) || turns as said,
    edited or coalesce(opening_edited, false) as holds_edit,
    (output_tokens + coalesce(opening_tokens, 0))::bigint as written_tokens
from own
left join shared
    on (own.benchmark, own.problem, own.repeat, own.method)
        = (shared.benchmark, shared.problem, shared.repeat, shared.method)
    and own.strategy is not distinct from shared.strategy
order by own.benchmark, own.problem
