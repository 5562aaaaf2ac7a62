-- Which models answered for each member?
-- Grain: one row per (member, served_by).
-- A reply records `served_by` only where the server named another model than the one asked for.
select member, model, coalesce(served_by, model) as served_by, sum(calls)::bigint as calls
from usage
join members using (member)
where usage.served_by is not null or output_tokens > 0
group by all
