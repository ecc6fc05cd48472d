-- What the console's lists need: whose work a request was, what a budget refused, and quick counts.

-- DECK's own work, such as embedding a memory or calling a webhook, is listed apart.
ALTER TABLE endings
    ADD is_background boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT endings_pkey,
    ADD PRIMARY KEY (user_id, module_name, status_code, tier, is_background, ended_at, step_id);
ALTER TABLE tallies
    ADD is_background boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT tallies_pkey,
    ADD PRIMARY KEY (user_id, period, starts_at, module_name, status_code, tier, providers, is_background);

-- The price of the day's latest call that a budget refused. A limit can block before it is spent.
ALTER TABLE spend ADD refused_usd numeric(18, 10) NOT NULL DEFAULT 0;

-- So that a batch's items are counted without reading their rows, which hold whole requests.
CREATE INDEX items_with_request ON batch_items (batch_id, user_id, status) INCLUDE (expires_at)
    WHERE status <> 'SUCCESS' AND request IS NOT NULL;
CREATE INDEX items_without_request ON batch_items (batch_id, user_id, status)
    WHERE status <> 'SUCCESS' AND request IS NULL;
