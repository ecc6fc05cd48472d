# The words and request examples of /openapi.json. Types come from each route's @described, and the
# examples of JSON replies are in replies.yaml. An operation may have:
#   id, summary, description, reply   its name and words
#   request, takes, body              a body's example, its media type, and additions to its schema
#   gives, responses                  replies that are not JSON, and replies in place of the usual
#   headers, parameters               headers that it reads, and words in place of the shared ones
#   fails                             statuses beyond 400, 401, 413, 500 and 503
# A test sends the examples to a daemon in this order.

description: >-
  Private speech, text and document AI on your own server, with fallback and a ledger.
  `x-modules` names each module's `payload.options` and `result.data`. `x-websockets` names the
  first message of a spoken conversation. Text with a NUL character or a lone surrogate is refused,
  and so is a number beyond 64 bits. Any route that runs a module follows a W3C `traceparent`.

bearer:
  type: http
  scheme: bearer
  description: The owner's token from `deck token`, a user's from `deck user add`, or a Supabase JWT.

failures:
  400: {description: Bad input, code: INVALID_REQUEST, message: "limit: Input should be a valid integer"}
  401:
    description: No valid token
    code: UNAUTHORIZED
    message: A valid bearer token is required. `deck token` prints the owner's.
    headers: {WWW-Authenticate: {schema: {const: Bearer}}}
  402: {description: A cost cap or a budget, code: COST_CAP_EXCEEDED, message: The call would cost more than the cap}
  403: {description: The token or the policy does not allow it, code: POLICY_REFUSED, message: Only the owner may do this}
  404: {description: Something that the request names does not exist, code: NOT_FOUND, message: No such item}
  409: {description: "It was cancelled, or the state of things forbids it", code: CANCELLED, message: The request was cancelled}
  413: {description: A limit, code: LIMIT_EXCEEDED, message: The content is over the limit of 64 MB (limits.json_mb)}
  429:
    description: A full queue
    code: QUEUE_FULL
    message: 512 requests are in progress (limits.requests_in_progress)
    headers: {Retry-After: {description: In seconds, schema: {type: string, pattern: "^[0-9]+$"}}}
  500: {description: A fault in DECK, code: INTERNAL_ERROR, message: DECK met an internal fault; its log has the place}
  502: {description: Every permitted target failed, code: TARGET_ERROR, message: "worker: The job failed"}
  503: {description: "The ledger, the store or every target is down, or the policy file is faulty", code: LEDGER_UNAVAILABLE, message: The ledger cannot be reached}
  504: {description: Time ran out, code: DEADLINE_EXCEEDED, message: The request's ttl_ms ran out}

failed_response:
  profile: LITE
  envelope:
    trace_id: &trace 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10
    step_id: 5d0c1b1e-7f0a-4b57-8f43-0c9f6a2d9e31
    step_index: 1
    idempotency_key: &key b221d9dbb083a7f33428d7c2a3c3198ae925614d70210e28716ccaa7cd4ddb79
    timestamp_init: "2026-03-24T09:30:00Z"
    timestamp_end: "2026-03-24T09:30:01Z"

reply_headers:
  x-deck-trace-id: {description: The request's trace, schema: {type: string}}
  x-deck-tier: {description: Where it ran, schema: {enum: [SELF_HOSTED, EXTERNAL]}}
  x-deck-provider: {description: Who answered, schema: {type: string}}
  x-deck-model: {description: The model that answered, schema: {type: string}}
  x-deck-warnings: {description: "The codes of any warnings, with commas between", schema: {type: string}}

parameters:
  artifact_id: {description: From POST /artifacts, example: 7c0e3f52-1d4b-4a8e-b1a7-52f0d6c3e984}
  at: {description: "As things stood at this time, in place of now", example: "2026-03-24T09:30:00Z"}
  batch_id: {description: From POST /v1/batches, example: 3e6b8a14-92c5-4f0d-a7e3-6d1c0b5f4a27}
  before: {description: The last event of the page before, example: 1f4a7d90-3b62-4c85-9e01-8a5d2c7b6f43}
  data: {description: Replace every user's data keys, example: true}
  days: {description: How far back to look, example: 7}
  dry_run: {description: Only report what would go, example: true}
  event_type: {description: Only these types, example: [user_goal_declared]}
  idempotency-key: {description: A request that repeats it may get the stored answer, schema: {type: string}, example: invoice-2026-0412}
  limit: {description: The most to list, example: 10}
  location: {description: Where to keep it. Not client_side, example: internal}
  master: {description: Replace the master key, example: true}
  memory_id: {description: From POST /memories, example: 9a2d5c68-0e71-4b3f-8c94-1b7e6f0a3d52}
  memory_type: {description: Only these types, example: [episodic]}
  new_token: {description: Replace the owner's token too, example: false}
  offset: {description: How many to skip, example: 0}
  product: {description: Keeps one product's data apart from another's, example: default}
  ref: {description: "An upload's `ref`, or a response's `storage.output_ref`", example: "hostinger://original/2026/03/24/4b8e2a70-5c19-4d63-9f02-7e1a3c6d8b45"}
  since: {description: From this time on, example: "2026-01-01T00:00:00Z"}
  trace_id: {description: A request's envelope.trace_id, example: *trace}
  until: {description: Before this time, example: "2100-01-01T00:00:00Z"}
  user: {description: "An e-mail address, a user's id, or `owner`", example: user@example.com}
  user_id:
    description: "`me` is the token's own user. Only the owner or a service may name another"
    schema: {anyOf: [{const: me}, {type: string, format: uuid}]}
    example: me
  x-deck-mode: {description: Narrows the owner's mode, schema: {enum: [SELF_HOSTED, EXTERNAL, SEMI]}, example: SELF_HOSTED}
  x-deck-sensitivity: {description: MEDIUM if left out, schema: {enum: [LOW, MEDIUM, HIGH, SECRET]}, example: HIGH}

operations:
  Contract:
    POST /v1/execute:
      id: execute
      summary: Run a module
      description: Hanging up cancels the work. A failure has the same body, with `errors`.
      reply: SUCCESS, FALLBACK or PARTIAL
      fails: &runs [402, 403, 404, 409, 429, 502, 504]
      request: &request
        contract_version: "2.1"
        profile: LITE
        envelope: {trace_id: *trace, idempotency_key: *key}
        routing: {module: EMBEDDINGS}
        payload: {type: text, content: hola}
    POST /v1/route:
      id: route
      summary: Explain where a request would go
      description: It calls nobody, and needs no content.
      fails: [403, 404]
      request: *request
    GET /v1/modules:
      id: list_modules
      summary: List each module's M-CONTRACT, whether it can run, and DECK's limits
    GET /v1/schemas/{name}:
      id: get_schema
      summary: Get a JSON Schema
      parameters:
        name: {description: "`request`, `response`, `m_contract`, `session_start`, or one that an M-CONTRACT names", example: hasher_input_v1}
      fails: [404]
    POST /v1/content:
      id: upload
      summary: Store content for a request to name
      description: The body streams to encrypted storage. Give its `ref` as `storage.input_ref`. Unused, it lasts a day.
      takes: application/octet-stream
      body: &bytes {type: string, format: binary}
      request: The file's bytes
      fails: [429]
    GET /v1/content:
      id: download
      summary: Read your stored input or output
      description: The header `X-Deck-Expires-At` says when it will be deleted, and `X-Deck-Warnings` has the codes of a result's warnings.
      gives: {application/octet-stream: &file {schema: *bytes, example: The file's bytes}}
      fails: [403, 404]
    GET /v1/content/about: {id: describe_content, summary: "Get a stored result's warnings, and when content expires", fails: [403, 404]}

  Batches:
    POST /v1/batches:
      id: submit_batch
      summary: Queue many requests
      description: A faulty item fails alone. A term that is left out comes from the first request's `batch` block.
      body: {properties: {requests: {items: {$ref: "#/components/schemas/Request"}}}}
      request: {requests: [*request], batch_priority: LOW}
      fails: [429]
    GET /v1/batches: {id: list_batches, summary: List your latest batches}
    GET /v1/batches/{batch_id}: {id: get_batch, summary: Get a batch and its items, fails: [404]}
    GET /v1/batches/{batch_id}/results:
      id: export_batch
      summary: Stream a batch's results
      reply: One line for each item
      gives:
        application/x-ndjson:
          schema: {type: string, contentMediaType: application/json, contentSchema: {$ref: "#/components/schemas/ItemResult"}}
          example: |
            {"item_index": 0, "trace_id": "0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10", "name": null, "status": "PENDING", "output_ref": null, "error_code": null, "error_message": null, "expires_at": null, "warnings": [], "data": null}
      fails: [404]
    POST /v1/batches/{batch_id}/cancel: {id: cancel_batch, summary: Cancel the items that have not finished, fails: [404]}
    POST /v1/batches/{batch_id}/retry: {id: retry_batch, summary: "Queue again the items that failed, were cancelled or are partial", fails: [404]}

  Ledger:
    GET /v1/traces: {id: list_traces, summary: List the latest requests, description: Newest first. The owner sees everyone's.}
    GET /v1/traces/{trace_id}: {id: get_trace, summary: "Get a trace's steps, in order", fails: [404]}
    GET /v1/traces/{trace_id}/progress:
      id: get_progress
      summary: See how far a running request is
      description: Only the DECK that runs it knows. Before and after, this is a 404.
      fails: [404]
    GET /v1/costs: {id: get_costs, summary: "Get spending by UTC day, module and provider"}
    GET /v1/external: {id: list_external_calls, summary: "List what left the machine, and for which provider"}

  OpenAI:
    POST /v1/embeddings:
      id: create_embeddings
      summary: Turn texts into vectors
      description: Only the named `model` may answer. Token arrays are refused.
      headers: &openai_headers [x-deck-mode, x-deck-sensitivity, idempotency-key]
      body: {required: [input]}
      request: {input: [la factura de marzo]}
      fails: *runs
    POST /v1/audio/transcriptions: &transcribe
      id: create_transcription
      summary: Turn speech into text
      description: The owner's policy picks the model, so `model` is ignored. Send a list's items as `name[]`.
      headers: *openai_headers
      takes: multipart/form-data
      body: {properties: {file: *bytes}, required: [file]}
      request: {file: The recording's bytes, language: es, response_format: verbose_json}
      gives:
        text/plain: {schema: {type: string}, example: "La reunión pasa a la tarde.\n"}
        text/vtt: {schema: {type: string}, example: "WEBVTT\n\n00:00:00.000 --> 00:00:02.000\nLa reunión pasa a la tarde.\n"}
      fails: *runs
    POST /v1/audio/translations:
      <<: *transcribe
      id: create_translation
      summary: Turn speech into English text
    POST /v1/audio/speech:
      id: create_speech
      summary: Turn text into speech
      description: "`model` and `instructions` are ignored. `language` is DECK's own."
      headers: *openai_headers
      body: {required: [input]}
      request: {input: La reunión pasa a la tarde., response_format: wav}
      gives: {audio/mpeg: *file, audio/ogg: *file, audio/aac: *file, audio/flac: *file, audio/wav: *file, audio/pcm: *file}
      fails: *runs
    POST /v1/chat/completions:
      id: create_chat_completion
      summary: Get a language model's next message
      description: With `stream`, the answer comes as server-sent events.
      headers: *openai_headers
      body: {required: [messages]}
      request: {model: auto, messages: [{role: user, content: "¿Dónde están las llaves?"}]}
      gives:
        text/event-stream:
          schema:
            description: One event. Its data is a chat.completion.chunk, an error, or [DONE].
            type: object
            properties: {data: {type: string}}
            required: [data]
          example:
            data: '{"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "En la mesa."}}]}'
      fails: *runs
    POST /v1/images/generations:
      id: create_image
      summary: Draw pictures from a description
      description: "`model`, `quality` and `style` are ignored. `seed` and `fit` are DECK's own."
      headers: *openai_headers
      body: {required: [prompt]}
      request: {prompt: Un faro rojo al amanecer, size: 16x16, seed: 7}
      fails: *runs
    GET /v1/models: {id: list_models, summary: List the model names that your requests can give, fails: [403]}
    GET /v1/models/{name}:
      id: get_model
      summary: Get one model
      parameters: {name: {description: An id from /v1/models, example: whisper-1}}
      fails: [403, 404]

  Events and state:
    POST /session/start:
      id: start_session
      summary: Start a session
      request: {sherpa_id: nom035, playbook_id: sherpa-nom035-v1}
      fails: &about [403, 404, 413, 429]
    POST /events:
      id: capture_event
      summary: Record an event
      description: State and signals follow in the same transaction. An `event_id` makes a retry safe.
      request: {event_type: user_goal_declared, payload: {goal_text: Cumplir la NOM-035 este trimestre}}
      fails: *about
    GET /events: {id: list_events, summary: "List events, newest first", fails: *about}
    GET /state/{user_id}: {id: get_state, summary: "Get a user's goal, progress, levels and next best action", fails: *about}
    GET /recommendations/{user_id}: {id: list_recommendations, summary: "List what to offer a user next, most pressing first", fails: *about}
    POST /session/end:
      id: end_session
      summary: End a session, and keep its summary as a memory
      description: Ending it again gives the same answer.
      request: {session_id: 6e1b9c35-8d27-4f40-a5c6-2f9d0e7a4b18}
      fails: *about
    GET /sessions: {id: list_sessions, summary: "List sessions, newest first", fails: *about}
    POST /artifacts:
      id: add_artifact
      summary: Keep a plan, checklist or the like
      request: {artifact_type: checklist, title: Diagnóstico, content: [Aplicar el cuestionario]}
      fails: *about
    GET /artifacts: {id: list_artifacts, summary: "List artifacts, newest first", fails: *about}
    GET /artifacts/{artifact_id}: {id: get_artifact, summary: Get an artifact with its content, fails: *about}
    DELETE /artifacts/{artifact_id}: {id: delete_artifact, summary: Delete an artifact, fails: *about}
    PATCH /users/{user_id}:
      id: edit_profile
      summary: Change a user's name or profile
      description: "`profile` is merged into the one that the user has. A null removes its key."
      request: {profile: {language: es}}
      fails: *about
    GET /users/{user_id}: {id: get_profile, summary: Get a user's profile, fails: *about}
    POST /playbooks:
      id: add_playbook
      summary: Load a playbook
      description: For the owner. The body may be YAML too. It replaces one with the same id.
      request: {id: onboarding, stages: [{id: start, modules: [{id: welcome, title: Welcome}]}]}
      fails: [403, 429]
    GET /playbooks: {id: list_playbooks, summary: List the playbooks, fails: [429]}

  Memories:
    POST /memories/recordings:
      id: remember_recording
      summary: Remember a transcript, with the time of each thing said
      description: A recording with no speech gives a null `memory_id`.
      request: {transcript_ref: "hostinger://processed/2026/03/24/8d3f6b21-0a47-4e9c-b5d8-3c2e1f7a9064", name: note.ogg}
      fails: *about
    POST /memories:
      id: add_memory
      summary: Remember a text
      description: It succeeds with every model down, and keywords find it at once.
      request: {content: The boiler is serviced every October.}
      fails: *about
    GET /memories: {id: list_memories, summary: "List memories, newest first", fails: *about}
    POST /memories/search:
      id: search_memories
      summary: Find memories by meaning and by keyword
      description: If the query cannot be embedded it searches by keyword alone, with a warning.
      request: {query: "when is the boiler serviced?", limit: 1}
      fails: *about
    GET /memories/{memory_id}: {id: get_memory, summary: Get a memory, fails: *about}
    PATCH /memories/{memory_id}:
      id: edit_memory
      summary: Change a memory's text or type, or raise its sensitivity
      request: {content: The boiler is serviced every November.}
      fails: *about
    DELETE /memories/{memory_id}: {id: forget_memory, summary: Delete a memory for good, fails: *about}
    POST /memories/reembed:
      id: start_reembedding
      summary: Move every memory and event to another embedding model
      description: For the owner. With no `model`, the configured one. Search keeps working meanwhile.
      request: {model: null}
      fails: *runs
    GET /memories/reembed: {id: get_reembedding, summary: "For the owner, see how far embedding is", fails: [403, 429]}
    POST /mcp:
      id: mcp
      summary: Call the MCP tools
      description: The Model Context Protocol over streamable HTTP, stateless, with JSON replies.
      request: {jsonrpc: "2.0", id: 1, method: tools/call, params: {name: get_user_state, arguments: {}}}
      body:
        type: object
        required: [jsonrpc]
        properties:
          jsonrpc: {const: "2.0"}
          id: {type: [integer, string]}
          method: {type: string}
          params: {type: object}
      fails: [403, 429]
      responses:
        "202": {description: A notification was taken}
        "400": &mcp_refusal
          description: DECK's refusal, or the protocol's own
          content:
            application/json:
              schema: {anyOf: [{$ref: "#/components/schemas/Errors"}, {$ref: "#/components/schemas/JsonRpcReply"}]}
              example: {jsonrpc: "2.0", id: null, error: {code: -32700, message: Parse error}}
        "404": *mcp_refusal
        "406": *mcp_refusal
        "415": *mcp_refusal

  Audits and seals:
    POST /v1/audit: {id: audit, summary: "For the owner, audit what is pending and verify the sealed log", fails: [403, 429]}
    GET /v1/findings: {id: list_findings, summary: List the audits' latest findings}
    POST /v1/seal: {id: seal, summary: "For the owner, audit and seal what is pending", fails: &sealing [403, 409, 429]}
    POST /v1/verify:
      id: verify
      summary: For the owner, check that no sealed row was changed, removed or added
      description: "`checkpoint` is one exported earlier, which the log must still hold."
      request: {checkpoint: null}
      fails: *sealing
    GET /v1/traces/{trace_id}/proof: {id: get_proof, summary: Get a trace's sealed rows and their proof, fails: [404, 409]}

  Users:
    POST /v1/users:
      id: add_user
      summary: For the owner, add a user
      description: The token is not shown again. A service's token may act for any user in Sherpa's routes.
      request: &named {email: user@example.com}
      fails: [403]
    GET /v1/users: {id: list_users, summary: "For the owner, list the users", fails: [403]}
    POST /v1/tokens: {id: replace_token, summary: "For the owner, give a user a new token and revoke the old one", request: *named, fails: [403, 404]}
    DELETE /v1/tokens: {id: revoke_token, summary: "For the owner, revoke a user's token", request: *named, fails: [403, 404]}
    GET /v1/export: {id: export_user, summary: "For the owner, stream all that DECK holds about a user", fails: [403, 404]}
    POST /v1/erasures:
      id: erase_user
      summary: For the owner, destroy a user's content, memories, keys and personal details
      description: It cannot be undone. Every seal still holds. Requests wait while `rewrite_files` rewrites the database's files.
      request: {user: user@example.com, rewrite_files: false}
      fails: [403, 404, 409, 429]

  Operating:
    GET /health: {id: health, summary: See that DECK is listening, open: true}
    GET /metrics:
      id: metrics
      summary: For the owner or a service, get Prometheus metrics
      gives:
        text/plain:
          schema: {type: string}
          example: |
            deck_requests_total{module="EMBEDDINGS",status="SUCCESS",tier="SELF_HOSTED"} 1.0
      fails: [403]
    GET /openapi.json: {id: openapi, summary: Get this document}
    GET /v1/doctor: {id: doctor, summary: "For the owner, check the policy, the ledger, the storage and each target", fails: [403]}
    POST /v1/gc: {id: collect, summary: "For the owner, remove expired content and orphans now", fails: [403, 429]}
    GET /v1/keys: {id: list_keys, summary: List your data keys, description: The owner sees everyone's and the master key's id.}
    POST /v1/keys/rotate: {id: rotate_keys, summary: "For the owner, replace the master key and the data keys", fails: [403, 409, 429]}
