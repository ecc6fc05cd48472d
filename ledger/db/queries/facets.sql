-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: memory_facets
-- Each value that a filter could take, with how many memories have it. The commonest come first.
WITH labelled AS (
    SELECT tags, speakers, invoices FROM memories
    WHERE user_id = %(user_id)s AND product = %(product)s AND facets <> '{}'
)
SELECT 'kinds' AS facet, kind AS value, count(*) FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s GROUP BY 2
UNION ALL
SELECT 'statuses', status, count(*) FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s AND status <> 'ready' GROUP BY 2
UNION ALL (
    SELECT 'tags', tag, count(*) FROM labelled, unnest(tags) AS tag
    GROUP BY 2 ORDER BY 3 DESC LIMIT %(limit)s
) UNION ALL (
    -- A single letter is another person in each recording.
    SELECT 'speakers', speaker, count(*) FROM labelled, unnest(speakers) AS speaker
    WHERE speaker !~ '^[A-Z]$' GROUP BY 2 ORDER BY 3 DESC LIMIT %(limit)s
) UNION ALL (
    SELECT 'issuers', invoice ->> 'issuer', count(*)
    FROM labelled, jsonb_array_elements(invoices) AS invoice
    WHERE invoice ->> 'issuer' IS NOT NULL GROUP BY 2 ORDER BY 3 DESC LIMIT %(limit)s
);
