-- Sherpa: sessions, events, state, artifacts and memories. `product` keeps two products apart.

ALTER TABLE users
    ADD is_service  boolean NOT NULL DEFAULT false,
    ADD name        text,
    ADD profile     jsonb NOT NULL DEFAULT '{}',
    ADD updated_at  timestamptz NOT NULL DEFAULT now();

CREATE TABLE playbooks (
    playbook_id   text PRIMARY KEY,
    definition    jsonb NOT NULL
);

-- One row for each embedding model. Searches use the current one, while re-embedding fills the next.
CREATE TABLE spaces (
    space_id      integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    name          text NOT NULL,
    dimensions    integer NOT NULL,
    role          text UNIQUE CHECK (role IN ('current', 'next')),
    UNIQUE (name, dimensions)
);

CREATE TABLE sessions (
    session_id    uuid,
    user_id       uuid REFERENCES users,
    product       text NOT NULL,
    sherpa_id     text NOT NULL,
    playbook_id   text,
    metadata      jsonb NOT NULL,
    sensitivity   text NOT NULL,
    mode          text NOT NULL,
    started_at    timestamptz NOT NULL,
    active_at     timestamptz NOT NULL,
    -- Later than `active_at` while history is being imported.
    written_at    timestamptz NOT NULL,
    ended_at      timestamptz,
    abandoned     boolean NOT NULL DEFAULT false,
    summary       text,
    summary_method text,
    memory_id     uuid,
    -- Should the session go on, its next summary leaves out what was forgotten.
    forgotten_until timestamptz,
    PRIMARY KEY (session_id, user_id)
);
CREATE INDEX sessions_by_start ON sessions (user_id, product, started_at);
CREATE INDEX sessions_by_activity ON sessions (user_id, product, active_at);
CREATE INDEX open_sessions ON sessions (active_at) WHERE ended_at IS NULL;

CREATE TABLE events (
    event_id      uuid,
    user_id       uuid REFERENCES users,
    product       text NOT NULL,
    session_id    uuid,
    event_type    text NOT NULL,
    event_category text NOT NULL,
    payload       jsonb NOT NULL,
    playbook_id   text,
    module_id     text,
    derived       boolean NOT NULL,
    sensitivity   text NOT NULL,
    mode          text NOT NULL,
    created_at    timestamptz NOT NULL,
    sequence      bigint GENERATED ALWAYS AS IDENTITY,
    space_id      integer REFERENCES spaces,
    embedding     vector,
    PRIMARY KEY (event_id, user_id),
    FOREIGN KEY (session_id, user_id) REFERENCES sessions
);
-- Reads go type by type, so that none has to pass over events of other types.
CREATE INDEX events_by_type ON events (user_id, product, event_type, created_at, sequence);
CREATE INDEX events_by_session ON events (session_id, user_id) WHERE session_id IS NOT NULL;
CREATE INDEX events_in_a_playbook ON events (user_id, product, created_at, sequence)
    WHERE playbook_id IS NOT NULL;
CREATE INDEX completed_modules ON events (user_id, product, module_id)
    WHERE event_type = 'module_completed';

CREATE FUNCTION refuse_event_change() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'events are append-only';
END $$;
CREATE TRIGGER keep_events
    BEFORE DELETE OR TRUNCATE OR UPDATE OF
        event_id, user_id, product, session_id, event_type, event_category, payload, playbook_id,
        module_id, derived, sensitivity, mode, created_at, sequence
    ON events FOR EACH STATEMENT EXECUTE FUNCTION refuse_event_change();

-- The state as last worked out, against which the next change of a level shows.
CREATE TABLE state (
    user_id       uuid REFERENCES users,
    product       text,
    active_goal   text,
    current_stage text,
    progress_score integer NOT NULL DEFAULT 0,
    engagement_level text NOT NULL DEFAULT 'medium',
    readiness_level text NOT NULL DEFAULT 'low',
    risk_level    text NOT NULL DEFAULT 'low',
    next_best_action text,
    next_best_action_payload jsonb NOT NULL DEFAULT '{}',
    last_event_id uuid,
    updated_at    timestamptz NOT NULL DEFAULT now(),
    review_at     timestamptz,
    PRIMARY KEY (user_id, product)
);
CREATE INDEX state_by_review ON state (review_at);

CREATE TABLE artifacts (
    artifact_id   uuid,
    user_id       uuid REFERENCES users,
    product       text NOT NULL,
    session_id    uuid,
    artifact_type text NOT NULL,
    title         text,
    content       jsonb NOT NULL,
    created_at    timestamptz NOT NULL,
    PRIMARY KEY (artifact_id, user_id),
    FOREIGN KEY (session_id, user_id) REFERENCES sessions
);
CREATE INDEX artifacts_by_time ON artifacts (user_id, product, created_at);

-- A shelf is one user's memories in one product. Writers lock its row.
CREATE TABLE shelves (
    user_id       uuid REFERENCES users,
    product       text,
    memories      integer NOT NULL DEFAULT 0,
    last_place    integer NOT NULL DEFAULT 0,
    PRIMARY KEY (user_id, product)
);

CREATE TABLE memories (
    memory_id     uuid,
    user_id       uuid,
    product       text NOT NULL,
    -- Numbers a shelf's memories as they were added, so that each has neighbours.
    place         integer NOT NULL,
    memory_type   text NOT NULL,
    sensitivity   text NOT NULL,
    mode          text NOT NULL,
    source_session_id uuid,
    created_at    timestamptz NOT NULL,
    updated_at    timestamptz NOT NULL,
    passages      integer NOT NULL,
    -- Whether it reads as one turn of a conversation, "Name: words".
    is_turn       boolean NOT NULL,
    content       text NOT NULL,
    -- What the caller gave stands over what DECK extracted, and outlives an edit.
    extracted     jsonb NOT NULL,
    given         jsonb NOT NULL,
    source        jsonb NOT NULL,
    -- For a recording: [character, second] at the start of each segment.
    timeline      jsonb,
    -- Each stem in the content and its weight. To change them, delete the row and insert it again.
    terms         jsonb NOT NULL,
    PRIMARY KEY (memory_id, user_id),
    UNIQUE (user_id, product, place),
    FOREIGN KEY (user_id, product) REFERENCES shelves,
    FOREIGN KEY (source_session_id, user_id) REFERENCES sessions
);
CREATE INDEX memories_by_time ON memories (user_id, product, created_at, place);
CREATE INDEX memories_by_type ON memories (user_id, product, memory_type, created_at);
CREATE INDEX sensitive_memories ON memories (user_id, product) WHERE sensitivity = 'HIGH';
-- Deferred, because an edit deletes a memory and inserts it again.
ALTER TABLE sessions ADD FOREIGN KEY (memory_id, user_id) REFERENCES memories
    DEFERRABLE INITIALLY DEFERRED;
CREATE INDEX sessions_by_memory ON sessions (memory_id) WHERE memory_id IS NOT NULL;

-- The keyword index. Row-level security keeps Postgres from using GIN for text search, but not
-- from using a B-tree, which also gives each term's best memories first.
CREATE TABLE memory_terms (
    user_id       uuid,
    product       text COLLATE "C",
    term          text COLLATE "C",
    weight        smallint,
    place         integer,
    PRIMARY KEY (user_id, product, term, weight, place)
);
CREATE TABLE vocabulary (
    user_id       uuid,
    product       text COLLATE "C",
    term          text COLLATE "C",
    memories      integer NOT NULL,
    PRIMARY KEY (user_id, product, term)
);

CREATE FUNCTION index_terms() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    WITH posted AS (
        INSERT INTO memory_terms
        SELECT user_id, product, key, value::smallint, place FROM added, jsonb_each(terms)
        RETURNING user_id, product, term)
    INSERT INTO vocabulary
    SELECT user_id, product, term, count(*) FROM posted GROUP BY user_id, product, term
    ON CONFLICT (user_id, product, term)
    DO UPDATE SET memories = vocabulary.memories + excluded.memories;

    UPDATE shelves SET memories = memories + total, last_place = greatest(last_place, highest)
    FROM (SELECT user_id, product, count(*) AS total, max(place) AS highest
          FROM added GROUP BY user_id, product) AS gained
    WHERE (shelves.user_id, shelves.product) = (gained.user_id, gained.product);
    RETURN NULL;
END $$;
CREATE TRIGGER index_terms AFTER INSERT ON memories REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION index_terms();

-- One lookup for each term: a join might scan the whole shelf.
CREATE FUNCTION unindex_terms() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    stem text;
    its_weight smallint;
BEGIN
    FOR stem, its_weight IN SELECT key, value::smallint FROM jsonb_each(OLD.terms) LOOP
        DELETE FROM memory_terms
        WHERE (user_id, product, term, weight, place)
            = (OLD.user_id, OLD.product, stem, its_weight, OLD.place);
        DELETE FROM vocabulary
        WHERE (user_id, product, term, memories) = (OLD.user_id, OLD.product, stem, 1);
        UPDATE vocabulary SET memories = memories - 1
        WHERE (user_id, product, term) = (OLD.user_id, OLD.product, stem);
    END LOOP;
    UPDATE shelves SET memories = memories - 1 WHERE (user_id, product) = (OLD.user_id, OLD.product);
    RETURN NULL;
END $$;
CREATE TRIGGER unindex_terms AFTER DELETE ON memories
    FOR EACH ROW EXECUTE FUNCTION unindex_terms();

-- One vector for each passage of a memory, in each space.
CREATE TABLE memory_vectors (
    user_id       uuid,
    product       text,
    place         integer,
    space_id      integer REFERENCES spaces,
    starts_at     integer,
    ends_at       integer NOT NULL,
    embedding     vector NOT NULL,
    PRIMARY KEY (user_id, product, place, space_id, starts_at),
    FOREIGN KEY (user_id, product, place) REFERENCES memories (user_id, product, place)
        ON DELETE CASCADE
);

-- Only a table's owner may index it. pgvector indexes 4,000 dimensions at most.
CREATE FUNCTION index_space() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    EXECUTE format(
        'CREATE INDEX memory_vectors_in_space_%1$s ON deck.memory_vectors'
        ' USING hnsw ((embedding::halfvec(%2$s)) halfvec_cosine_ops) WHERE space_id = %1$s',
        NEW.space_id, NEW.dimensions);
    RETURN NULL;
END $$;
CREATE TRIGGER index_space AFTER INSERT ON spaces
    FOR EACH ROW WHEN (NEW.dimensions <= 4000) EXECUTE FUNCTION index_space();

CREATE TYPE memory_filter AS (
    types text[], since timestamptz, until timestamptz, sensitivities text[]
);

-- Postgres inlines this, and drops the conditions that the filter leaves out.
CREATE FUNCTION memories_matching(of_user uuid, of_product text, wanted memory_filter)
RETURNS SETOF memories LANGUAGE sql STABLE AS $$
    SELECT * FROM memories
    WHERE user_id = of_user AND product = of_product
      AND ((wanted).types IS NULL OR memory_type = ANY((wanted).types))
      AND ((wanted).since IS NULL OR created_at >= (wanted).since)
      AND ((wanted).until IS NULL OR created_at < (wanted).until)
      AND ((wanted).sensitivities IS NULL OR sensitivity = ANY((wanted).sensitivities))
$$;

-- The nearest memories by the cosine of their best passage. A few are compared one by one. Many go
-- through the space's index, unless other users' vectors crowd out too many of them.
CREATE FUNCTION search_memories(
    query_embedding vector, user_id_param uuid, match_count integer DEFAULT 5,
    of_product text DEFAULT 'default', wanted memory_filter DEFAULT NULL,
    in_space integer DEFAULT NULL, exact_up_to integer DEFAULT 3000
) RETURNS TABLE (memory_id uuid, content text, metadata jsonb, similarity float, place integer)
LANGUAGE plpgsql AS $$
DECLARE
    space spaces;
    passages bigint;
    places integer[];
    distances float[];
    best_of_each constant text := 'SELECT array_agg(place), array_agg(distance) FROM ('
        ' SELECT place, min(distance) AS distance FROM (%s) AS near'
        ' GROUP BY place ORDER BY 2 LIMIT $5) AS best';
BEGIN
    SELECT * INTO space FROM spaces
    WHERE space_id = in_space OR (in_space IS NULL AND role = 'current');
    EXECUTE 'SELECT sum(passages) FROM (SELECT passages FROM memories_matching($1, $2, $3) LIMIT $4) AS few'
    INTO passages USING user_id_param, of_product, wanted, exact_up_to + 1;

    IF passages > exact_up_to AND space.dimensions <= 4000 THEN
        PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true),
                set_config('hnsw.ef_search', least(1000, 4 * match_count + 100)::text, true),
                set_config('enable_sort', 'off', true);
        EXECUTE format(best_of_each, format(
            'SELECT place, embedding::halfvec(%1$s) <=> $1::halfvec(%1$s) AS distance'
            ' FROM memory_vectors AS vectors'
            ' WHERE space_id = %2$s AND user_id = $2 AND product = $3 AND EXISTS ('
            '  SELECT FROM memories_matching($2, $3, $4) WHERE place = vectors.place OFFSET 0)'
            ' ORDER BY 2 LIMIT 4 * $5', space.dimensions, space.space_id))
        INTO places, distances USING query_embedding, user_id_param, of_product, wanted, match_count;
        PERFORM set_config('enable_sort', 'on', true);
    END IF;

    IF coalesce(cardinality(places), 0) < match_count THEN
        EXECUTE format(best_of_each,
            'SELECT place, distance FROM memories_matching($2, $3, $4) AS memory, LATERAL ('
            ' SELECT embedding <=> $1 AS distance FROM memory_vectors'
            ' WHERE (user_id, product, place, space_id) = ($2, $3, memory.place, $6) OFFSET 0) AS its')
        INTO places, distances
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

-- Work that a write leaves for later, added in the write's own transaction.
CREATE TABLE chores (
    chore_id      bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id       uuid NOT NULL,
    kind          text NOT NULL CHECK (kind IN ('embed', 'reembed', 'describe', 'notify')),
    memory_id     uuid,
    event_id      uuid,
    tries         integer NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT now(),
    -- Why the model cannot take this item. Such a chore holds up nothing, and is tried now and then.
    set_aside     text,
    FOREIGN KEY (memory_id, user_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (event_id, user_id) REFERENCES events ON DELETE CASCADE
);
CREATE INDEX chores_due ON chores (kind, due_at);
CREATE INDEX chores_by_user ON chores (user_id, kind, due_at);
CREATE INDEX chores_by_memory ON chores (user_id, memory_id) WHERE memory_id IS NOT NULL;

CALL isolate_users('sessions');
CALL isolate_users('events');
CALL isolate_users('state');
CALL isolate_users('artifacts');
CALL isolate_users('shelves');
CALL isolate_users('memories');
CALL isolate_users('memory_terms');
CALL isolate_users('vocabulary');
CALL isolate_users('memory_vectors');
CALL isolate_users('chores');
