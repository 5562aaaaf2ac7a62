-- What would stopping early have saved, and would the answer have stood?
-- Grain: one row per (method, k).
--   method: a method with a pool
--   k: the value of `stop_when_ahead`, or 0 for `skip_when_unanimous`, which runs no strategy
--   n: answers; for `stop_when_ahead`, only those that ran the whole bank
--   stopped: those that would have stopped early
--   calls: the calls in all of their conversations
--   calls_saved: those in the conversations that would not have been held
--   share_saved: calls_saved over calls
--   leader_chosen: of those stopped, the share whose leading answer is the one that was chosen
--   leader_correct: of those stopped, the share whose leading answer is right
--   chosen_correct: of those stopped, the share whose chosen answer is right
-- At k = 0 the leading answer is the members' own. Their openings count as agreeing if they are
-- spelled alike, or if the method `vote` found them equivalent. A run from before that setting
-- has no such row, but an offline fork of it does.
with spent as (
    select benchmark, problem, repeat, method, strategy, count(*) as calls
    from received
    where stage = 'deployment'
    group by benchmark, problem, repeat, method, strategy
),
full_pools as (
    select
        dense_rank() over (order by benchmark, problem, repeat, method) as id,
        method, rank, answer_group, chosen, correct, calls
    from pools
    join spent using (benchmark, problem, repeat, method, strategy)
    where final and decided_by is not null
    qualify count(*) over (partition by benchmark, problem, repeat, method)
        = (select len(strategies) from bank_frozen)
),
tallies as (
    select
        id, moment.rank, earlier.answer_group,
        count(*) as votes,
        bool_or(earlier.correct) as correct,
        votes - coalesce(lead(votes) over by_votes, 0) as margin
    from full_pools as moment
    join full_pools as earlier using (id)
    where earlier.rank <= moment.rank and earlier.answer_group is not null
    group by id, moment.rank, earlier.answer_group
    window by_votes as (partition by id, moment.rank order by votes desc)
    qualify row_number() over by_votes = 1
),
leads as (
    select distinct rank as k from full_pools where rank < (select max(rank) from full_pools)
),
stops as (
    select id, k, rank as last_rank, answer_group as leader, correct as leader_correct
    from tallies
    join leads on margin >= k
    where rank < (select max(rank) from full_pools)
    qualify row_number() over (partition by id, k order by rank) = 1
),
when_ahead as (
    select
        method, k,
        count(distinct id) as n,
        count(distinct id) filter (last_rank is not null) as stopped,
        sum(full_pools.calls) as calls,
        sum(full_pools.calls) filter (rank > last_rank) as calls_saved,
        avg((answer_group = leader)::integer) filter (chosen) as leader_chosen,
        avg(stops.leader_correct::integer) filter (chosen) as leader_correct,
        avg(correct::integer) filter (chosen and last_rank is not null) as chosen_correct
    from full_pools
    cross join leads
    left join stops using (id, k)
    group by method, k
),
unanimous_votes as (
    select place.benchmark, place.problem, place.repeat, true as voted_alike
    from vote_held
    where place.method = 'vote' and len(tally) = 1 and blanks = 0
),
agreed as (
    select
        benchmark, problem, repeat,
        list(answer) as spellings,
        bool_or(correct) filter (member = team[1]) as members_correct
    from shared_openings
    left join unanimous_votes using (benchmark, problem, repeat)
    cross join setup
    group by benchmark, problem, repeat
    having bool_or(voted_alike) or (count(answer) = count(*) and count(distinct answer) = 1)
),
team_answers as (
    select benchmark, problem, repeat, method, answer, correct, sum(calls) as calls
    from answers
    join spent using (benchmark, problem, repeat, method)
    cross join setup
    where method = 'sat' and counted and openings_by_method[method] = 'all'
        and (experiment->>'$.evaluate.skip_when_unanimous') = 'false'
    group by benchmark, problem, repeat, method, answer, correct
),
when_unanimous as (
    select
        method, 0 as k,
        count(*) as n,
        count(spellings) as stopped,
        sum(calls) as calls,
        sum(calls) filter (spellings is not null) as calls_saved,
        avg((list_contains(spellings, answer) is true or (correct and members_correct))::integer)
            filter (spellings is not null) as leader_chosen,
        avg(members_correct::integer) as leader_correct,
        avg(correct::integer) filter (spellings is not null) as chosen_correct
    from team_answers
    left join agreed using (benchmark, problem, repeat)
    group by method
)
select
    method, k, n, stopped,
    calls::bigint as calls,
    coalesce(calls_saved, 0)::bigint as calls_saved,
    coalesce(calls_saved, 0) / calls as share_saved,
    leader_chosen, leader_correct, chosen_correct
from (select * from when_ahead union all select * from when_unanimous)
order by method, k
