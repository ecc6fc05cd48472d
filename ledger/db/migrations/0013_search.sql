-- A search now works out for itself which memories are turns of a conversation.
ALTER TABLE memories DROP is_turn;

-- The nearest memories by the cosine of their best passage. A few are compared one by one. Many go
-- through the space's index, unless other users' vectors crowd out too many of them. The passages
-- of one long recording can fill a scan of the index, which then goes deeper.
CREATE OR REPLACE FUNCTION search_memories(
    query_embedding vector, user_id_param uuid, match_count integer DEFAULT 5,
    of_product text DEFAULT 'default', wanted memory_filter DEFAULT NULL,
    in_space integer DEFAULT NULL, exact_up_to integer DEFAULT 8000
) RETURNS TABLE (memory_id uuid, content text, metadata jsonb, similarity float, place integer)
LANGUAGE plpgsql AS $$
DECLARE
    space spaces;
    effort float;
    places integer[];
    depth integer := 2 * match_count;
    scanned bigint;
    distances float[];
    best_of_each constant text := 'SELECT array_agg(place), array_agg(distance), max(total) FROM ('
        ' SELECT place, min(distance) AS distance, sum(count(*)) OVER () AS total'
        ' FROM (%s) AS near GROUP BY place ORDER BY 2 LIMIT $5) AS best';
BEGIN
    SELECT * INTO space FROM spaces
    WHERE space_id = in_space OR (in_space IS NULL AND role = 'current');
    -- A memory's further passages lie beside its first, and take a fifth of the time to compare.
    EXECUTE 'SELECT sum(least(passages, 0.8 + 0.2 * passages))'
        ' FROM (SELECT passages FROM memories_matching($1, $2, $3) LIMIT $4) AS few'
    INTO effort USING user_id_param, of_product, wanted, exact_up_to + 1;

    IF effort > exact_up_to AND space.dimensions <= 4000 THEN
        PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true),
                set_config('hnsw.ef_search', least(1000, 4 * match_count + 100)::text, true),
                set_config('enable_sort', 'off', true);
        LOOP
            EXECUTE format(best_of_each, format(
                'SELECT place, embedding::halfvec(%1$s) <=> $1::halfvec(%1$s) AS distance'
                ' FROM memory_vectors AS vectors'
                ' WHERE space_id = %2$s AND user_id = $2 AND product = $3 AND EXISTS ('
                '  SELECT FROM memories_matching($2, $3, $4) WHERE place = vectors.place OFFSET 0)'
                ' ORDER BY 2 LIMIT $6', space.dimensions, space.space_id))
            INTO places, distances, scanned
            USING query_embedding, user_id_param, of_product, wanted, match_count, depth;
            EXIT WHEN cardinality(places) = match_count OR coalesce(scanned, 0) < depth;
            depth := 4 * depth;
        END LOOP;
        PERFORM set_config('enable_sort', 'on', true);
    END IF;

    IF coalesce(cardinality(places), 0) < match_count THEN
        EXECUTE format(best_of_each,
            'SELECT place, distance FROM memories_matching($2, $3, $4) AS memory, LATERAL ('
            ' SELECT embedding <=> $1 AS distance FROM memory_vectors'
            ' WHERE (user_id, product, place, space_id) = ($2, $3, memory.place, $6) OFFSET 0) AS its')
        INTO places, distances, scanned
        USING query_embedding, user_id_param, of_product, wanted, match_count, space.space_id;
    END IF;

    RETURN QUERY
    SELECT memory.memory_id, memory.content, memory.extracted || memory.given,
           1 - near.distance, near.place
    FROM unnest(places, distances) AS near (place, distance), LATERAL (
        SELECT * FROM memories
        WHERE (user_id, product, memories.place) = (user_id_param, of_product, near.place) OFFSET 0
    ) AS memory
    ORDER BY near.distance;
END $$;
