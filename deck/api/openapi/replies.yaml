# Examples of the JSON replies in /openapi.json, with long lists cut short.

POST /v1/execute:
  contract_version: '2.1'
  profile: LITE
  envelope: {trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10, step_id: cc62daf2-ba5c-4cef-bd16-1025de2c725f, step_index: 1,
    idempotency_key: b221d9dbb083a7f33428d7c2a3c3198ae925614d70210e28716ccaa7cd4ddb79, timestamp_init: '2026-12-31T23:53:41.794407Z',
    timestamp_end: '2026-12-31T23:53:41.911521Z'}
  status:
    code: SUCCESS
    fallback_level_used: 0
    provider_used: worker
    module_instance: EMBEDDINGS_LOCAL_V1
    deployment_used: {mode: SEMI, tier_used: SELF_HOSTED, provider_used: worker, endpoint_used: 'https://gpu.example.com/runsync',
      fallback_activated: false}
  result:
    schema: embeddings_output_v1
    data:
      embeddings:
      - [-0.0233, 0.0298, -0.0773]
      dimensions: 3
      space: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  quality: {confidence: null, coverage: 1.0, tokens_input: null, tokens_output: null, validation_passed: true, schema_valid: true}
  metadata: {model_id: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, model_version: null, processing_ms: 117,
    queue_wait_ms: 0, retries: 0, cost_units: 0, replayed_from: null}
  storage:
    output_persisted: true
    output_ref: hostinger://processed/2026/12/31/660b70e3-1945-4339-b279-87818af735a1
    output_hash: 70b49864de8b139f8ad6165458dc94a68812103248ab2b70c72fc414a2754843
    intermediate_refs: []
    expires_at: '2027-03-31T23:53:41.911297Z'
  audit: {sentinel_light_checked: false, sentinel_deep_checked: false, sentinel_findings_ref: null, blockchain_pending: false,
    blockchain_tx_ref: null, notario_batch_id: null}
  errors: []
  warnings: []

POST /v1/route:
  mode: SEMI
  sensitivity: MEDIUM
  max_cost_per_request: null
  attempts:
  - {target: worker, level: 0, tier: SELF_HOSTED, instance: EMBEDDINGS_LOCAL, endpoint: 'https://gpu.example.com/runsync',
    model: null, breaker: closed}
  skipped: {openrouter: is not in providers_allowed, openai: 'runs openai/text-embedding-3-small, and vectors from
      two models never mix'}
  warnings: []

GET /v1/modules:
  modules:
  - module: ASR_ENGINE
    version: '1.0'
    extends: S-CONTRACT-2.1
    profiles_supported: [FULL, LITE]
    capabilities:
      payload_types: [audio]
      max_input_tokens: null
      expected_latency_ms: 3000
      batch_support: true
      batch_max_items: 100000
    schemas: {input: asr_engine_input_v1, output: asr_engine_output_v1}
    fallback_chain: [ASR_FASTER_WHISPER, ASR_GROQ, ASR_OPENAI, ASR_ELEVENLABS]
    quality_baseline: {min_confidence: 0.4, expected_confidence: 0.75}
    available: true
    reason: null
  limits: {upload_mb: 2048, recording_hours: 12, json_mb: 64, json_nesting: 64, texts_per_call: 2048, document_mb: 256,
    document_pages: 1000, image_megapixels: 100, batch_items: 100000, requests_in_progress: 512, batch_concurrency: 8,
    conversations: 8, utterance_seconds: 60, piece_seconds: 180}

GET /v1/schemas/{name}:
  additionalProperties: false
  properties:
    algorithm:
      default: sha256
      description: sha1 and md5 are only for comparing with old checksums.
      enum: [sha256, sha512, sha3_256, blake2b, sha1, md5]
      title: Algorithm
      type: string
  title: HashOptions
  type: object

POST /v1/content: {ref: 'hostinger://original/2026/12/31/cf7e9220-8884-4d80-b548-36682cd066b9', sha256: 7ea51df69989eb6623b67c44421377ace78e960cb561f0ee7c23554bc47d159d,
  size_bytes: 18}

GET /v1/content/about: {ref: 'hostinger://original/2026/12/31/cf7e9220-8884-4d80-b548-36682cd066b9', sha256: 7ea51df69989eb6623b67c44421377ace78e960cb561f0ee7c23554bc47d159d,
  size_bytes: 18, expires_at: '2027-01-01T23:53:42.048689Z', warnings: []}

POST /v1/batches:
  batch_id: 1677b473-5fb2-4b2b-83ae-8c8f5d2ee4a1
  mode: PARALLEL
  priority: LOW
  deadline: null
  created_at: '2026-12-31T23:53:42.048689Z'
  items_total: 1
  status: PENDING
  counts: {PENDING: 1}
  waiting_for: []
  with_warnings: 0
  expires_at: null
  retryable: 0
  not_retryable: 0
  items:
  - {item_index: 0, trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10, name: null, output_ref: null, error_code: null,
    error_message: null, status: PENDING, expires_at: null, warnings: []}

GET /v1/batches:
  batches:
  - batch_id: 1677b473-5fb2-4b2b-83ae-8c8f5d2ee4a1
    mode: PARALLEL
    priority: LOW
    deadline: null
    created_at: '2026-12-31T23:53:42.048689Z'
    items_total: 1
    status: PENDING
    counts: {PENDING: 1}
    waiting_for: []
    with_warnings: 0
    expires_at: null
    retryable: 0
    not_retryable: 0

GET /v1/batches/{batch_id}:
  batch_id: 1677b473-5fb2-4b2b-83ae-8c8f5d2ee4a1
  mode: PARALLEL
  priority: LOW
  deadline: null
  created_at: '2026-12-31T23:53:42.048689Z'
  items_total: 1
  status: PENDING
  counts: {PENDING: 1}
  waiting_for: []
  with_warnings: 0
  expires_at: null
  retryable: 0
  not_retryable: 0
  items:
  - {item_index: 0, trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10, name: null, output_ref: null, error_code: null,
    error_message: null, status: PENDING, expires_at: null, warnings: []}

POST /v1/batches/{batch_id}/cancel:
  batch_id: 1677b473-5fb2-4b2b-83ae-8c8f5d2ee4a1
  mode: PARALLEL
  priority: LOW
  deadline: null
  created_at: '2026-12-31T23:53:42.048689Z'
  items_total: 1
  status: CANCELLED
  counts: {CANCELLED: 1}
  waiting_for: []
  with_warnings: 0
  expires_at: null
  retryable: 1
  not_retryable: 0
  items:
  - {item_index: 0, trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10, name: null, output_ref: null, error_code: null,
    error_message: null, status: CANCELLED, expires_at: null, warnings: []}

POST /v1/batches/{batch_id}/retry:
  batch_id: 1677b473-5fb2-4b2b-83ae-8c8f5d2ee4a1
  mode: PARALLEL
  priority: LOW
  deadline: null
  created_at: '2026-12-31T23:53:42.048689Z'
  items_total: 1
  status: RUNNING
  counts: {RUNNING: 1}
  waiting_for: []
  with_warnings: 0
  expires_at: null
  retryable: 0
  not_retryable: 0
  retried: 1
  warnings: []
  items:
  - {item_index: 0, trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10, name: null, output_ref: null, error_code: null,
    error_message: null, status: RUNNING, expires_at: null, warnings: []}

GET /v1/traces:
  requests:
  - user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
    trace_id: 0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10
    run_id: f1fc5b0f-bb35-46c1-9e4d-6aea6c57d856
    batch_id: null
    profile: LITE
    module_name: EMBEDDINGS
    step_type: COMPLETE
    status_code: SUCCESS
    error_code: null
    error_message: null
    deployment_used: {mode: SEMI, tier_used: SELF_HOSTED, endpoint_used: 'https://gpu.example.com/runsync', provider_used: worker,
      fallback_activated: false}
    provider_used: worker
    model_id: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    input_hash: b221d9dbb083a7f33428d7c2a3c3198ae925614d70210e28716ccaa7cd4ddb79
    input_ref: hostinger://original/2026/12/31/eadad6bd-b925-437e-81a3-3617cfd2da2a
    output_hash: 70b49864de8b139f8ad6165458dc94a68812103248ab2b70c72fc414a2754843
    output_ref: hostinger://processed/2026/12/31/660b70e3-1945-4339-b279-87818af735a1
    confidence: null
    coverage: 1.0
    validation_passed: true
    schema_valid: true
    data_sensitivity: MEDIUM
    human_readable: null
    timestamp_created: '2026-12-31T23:53:41.920243Z'
    duration_ms: 117
    cost_units: 0.0
    cost_currency: USD
    unknown_costs: 0

GET /v1/traces/{trace_id}:
  steps:
  - id: ef1fcf59-dc3c-4c45-a746-b0e82ae221b6
    user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
    trace_id: 2d48c77a-8010-4192-ad59-e66421b0d16c
    parent_trace_id: null
    run_id: d4295954-48c5-44d0-ae99-709b38ac1db1
    step_id: 3da00589-98a1-469a-ad67-cc991e2779b9
    caller_step_id: c877023d-f28c-4945-8767-4a7eae6dc542
    idempotency_key: 9cec174255ba413deb7b3edab017f3468c71201db2919372aa6a0195ae7e49f0
    step_index: 6
    step_type: COMPLETE
    profile: FULL
    batch_id: null
    batch_item_index: null
    batch_items_total: null
    timestamp_created: '2026-12-31T23:53:41.751562Z'
    timestamp_started: '2026-12-31T23:53:35.186746Z'
    timestamp_completed: '2026-12-31T23:53:41.747840Z'
    duration_ms: 6561
    queue_wait_ms: 0
    module_name: ASR_ENGINE
    module_version: '1.0'
    provider_requested: null
    provider_used: groq
    fallback_level: 0
    model_id: whisper-large-v3-turbo
    model_version: null
    deployment_used: {mode: EXTERNAL, tier_used: EXTERNAL, provider_used: groq, fallback_activated: false}
    status_code: SUCCESS
    error_code: null
    error_message: null
    retries: 0
    input_hash: 8aa192c057228d3392d5b5440f2449219c68a200239efc059d510911136cc9b3
    input_ref: hostinger://original/2026/12/31/09cb6d5e-2094-4669-b4f5-567cd9bb8647
    input_size_bytes: 107160
    input_type: audio
    output_hash: 3f9cbba3320092ef42a12d61ccba2bb34f0fdd2b7746137da9ae0fad73b87471
    output_ref: hostinger://processed/2026/12/31/07bb10b6-c900-4d8d-b905-c8177db4f5bc
    output_size_bytes: null
    intermediate_refs: []
    confidence: 0.8187
    coverage: 1.0
    tokens_input: null
    tokens_output: null
    validation_passed: true
    schema_valid: true
    cost_units: null
    cost_currency: USD
    bandera_id: null
    player_id: null
    method_hash: null
    human_readable: null
    encryption_profile: E2E_BASIC
    data_sensitivity: MEDIUM
    key_vault_ref: null
    pii_detected: false
    policy: null
    detail: null
    audit_status: PENDING
    audit_light_ts: null
    audit_deep_ts: null
    audit_result: null
    blockchain_pending: false
    blockchain_tx_ref: null
    notario_batch_id: null

GET /v1/traces/{trace_id}/progress: {done_s: 180.0, total_s: 612.4, note: ''}

GET /v1/costs:
  rows:
  - {day: '2026-12-31', module: ASR_ENGINE, provider: groq, tier: EXTERNAL, calls: 1, answered: 1, unknown_costs: 0,
    cost_usd: 0.0001111}
  total_usd: 0.0001111
  unknown_costs: 0
  self_hosted_share: 0.5

GET /v1/external:
  calls:
  - timestamp_created: '2026-12-31T23:53:41.522246Z'
    trace_id: 2d48c77a-8010-4192-ad59-e66421b0d16c
    user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
    module_name: ASR_ENGINE
    provider_used: groq
    model_id: whisper-large-v3-turbo
    status_code: SUCCESS
    input_type: audio
    input_size_bytes: 107160
    data_sensitivity: MEDIUM
    human_readable: null
    cost_units: 0.0001111
    masked: false
    fallback_reason: null
    part: {end_s: 3.3463125, piece: 0, start_s: 0.0}

POST /v1/embeddings:
  object: list
  model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  data:
  - object: embedding
    index: 0
    embedding: [0.0846, 0.0068, -0.0506]
  usage: {prompt_tokens: null, total_tokens: null}

POST /v1/audio/transcriptions:
  task: transcribe
  language: spanish
  duration: 3.346
  text: The quick brown fox jumps over the lazy dog.
  model: openai/whisper-small
  segments:
  - id: 0
    seek: 0
    start: 0.0
    end: 3.346
    text: ' The quick brown fox jumps over the lazy dog.'
    avg_logprob: null
    no_speech_prob: null
    tokens: []
    temperature: 0
    compression_ratio: 0.863

POST /v1/audio/translations:
  task: translate
  language: english
  duration: 3.346
  text: The quick brown fox jumps over the lazy dog.
  model: openai/whisper-small
  segments:
  - id: 0
    seek: 0
    start: 0.0
    end: 3.346
    text: ' The quick brown fox jumps over the lazy dog.'
    avg_logprob: null
    no_speech_prob: null
    tokens: []
    temperature: 0
    compression_ratio: 0.863

POST /v1/chat/completions:
  id: chatcmpl-ca0c7471-2cda-4bd0-8c03-d67b54e69541
  object: chat.completion
  created: 1798761224
  model: example-model
  choices:
  - index: 0
    message: {role: assistant, content: En la mesa.}
    finish_reason: stop
  usage: null

POST /v1/images/generations:
  created: 1798761224
  data:
  - {b64_json: iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAIAAACQkWg2AAABIklEQVR4XpWSTUrEQBCFv07UAYkKGRDGE+hCEZS5gS7cuPCas3DjQm+gIqILPYGCYAZlRhA1iS/WkJ+2EWyK/qmqV93vdTko+c+IgsmOUhYMzXneiEKpObH82msutLZGB6AMCydMBZuwZDAPo6sri8g1b3A34uiBtUcGxxxucVOHLE0lZtmOYp37Z/qzAj+BV5aFUcjKNYCYLx1UUr53egVOpo2OZ+x1L6kEEbkyYfLEqqVaKdu/sJKSyWFpHQWCUnrOClDiYvIpyQVDhT9YkEf2ybyOV+yMSaWVPCZvQ3qTW7Fsk35jcZdLPcZINqRrWttcn3AgrTLSU/aHnHuy6pamBeo/ShnrMRn93x/XAXjtEGwNH2C0TJmaZbuXwoA/+v0bFkmPrzDDvZIAAAAASUVORK5CYII=,
    seed: 7}
  output_format: png
  size: 16x16

GET /v1/models:
  object: list
  data:
  - {id: whisper-1, object: model, created: 0, owned_by: deck}

GET /v1/models/{name}: {id: whisper-1, object: model, created: 0, owned_by: deck}

POST /session/start: {session_id: eba077ad-d55c-4b60-9913-b593d3a1af14, started_at: '2026-12-31T23:53:44.944686Z'}

POST /events:
  event_id: 9a01275d-8f84-4ee7-967d-e4d44b0ff7fb
  status: created
  state_updated: true
  signals: []

GET /events:
  events:
  - event_id: 9a01275d-8f84-4ee7-967d-e4d44b0ff7fb
    event_type: user_goal_declared
    event_category: interaction
    session_id: null
    payload: {goal_text: Cumplir la NOM-035 este trimestre}
    playbook_id: null
    module_id: null
    derived: false
    sensitivity: MEDIUM
    mode: SEMI
    created_at: '2026-12-31T23:53:44.995245Z'
    sequence: 2
    space: null

GET /state/{user_id}:
  user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
  product: default
  playbook_id: sherpa-nom035-v1
  active_goal: Cumplir la NOM-035 este trimestre
  current_stage: diagnostic
  progress_score: 0
  engagement_level: medium
  readiness_level: low
  risk_level: low
  next_best_action: complete_module_1
  next_best_action_payload: {message: 'Estás listo para el siguiente módulo: Diagnóstico inicial NOM-035', module_id: NOM035-001}
  last_event_id: 9a01275d-8f84-4ee7-967d-e4d44b0ff7fb
  updated_at: '2026-12-31T23:53:44.996528Z'

GET /recommendations/{user_id}:
  recommendations:
  - type: next_module
    priority: high
    title: Continuar con Módulo 1
    action: navigate_to_module
    payload: {module_id: NOM035-001, message: 'Estás listo para el siguiente módulo: Diagnóstico inicial NOM-035'}

POST /session/end: {summary: Nothing was said or done., summary_method: extractive, memory_id: 1cbe9061-c752-4e64-8630-a3d20edc63cd,
  ended_at: '2026-12-31T23:53:45.098050Z', duration_seconds: 0}

GET /sessions:
  sessions:
  - session_id: eba077ad-d55c-4b60-9913-b593d3a1af14
    sherpa_id: nom035
    playbook_id: sherpa-nom035-v1
    metadata: {}
    started_at: '2026-12-31T23:53:44.944686Z'
    ended_at: '2026-12-31T23:53:45.098050Z'
    abandoned: false
    summary: Nothing was said or done.
    summary_method: extractive
    memory_id: 1cbe9061-c752-4e64-8630-a3d20edc63cd

POST /artifacts: {artifact_id: 95feb71b-cab1-4ee6-b611-1444aff63e36}

GET /artifacts:
  artifacts:
  - {artifact_id: 95feb71b-cab1-4ee6-b611-1444aff63e36, session_id: null, artifact_type: checklist, title: Diagnóstico,
    created_at: '2026-12-31T23:53:45.142349Z'}

GET /artifacts/{artifact_id}:
  artifact_id: 95feb71b-cab1-4ee6-b611-1444aff63e36
  user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
  product: default
  session_id: null
  artifact_type: checklist
  title: Diagnóstico
  content: [Aplicar el cuestionario]
  created_at: '2026-12-31T23:53:45.142349Z'

DELETE /artifacts/{artifact_id}: {artifact_id: 95feb71b-cab1-4ee6-b611-1444aff63e36, status: deleted}

PATCH /users/{user_id}:
  user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
  email: null
  name: null
  profile: {language: es}
  created_at: '2026-12-31T23:53:34.724007Z'
  updated_at: '2026-12-31T23:53:45.208506Z'

GET /users/{user_id}:
  user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
  email: null
  name: null
  profile: {language: es}
  created_at: '2026-12-31T23:53:34.724007Z'
  updated_at: '2026-12-31T23:53:45.208506Z'

POST /playbooks:
  version: 1
  id: onboarding
  title: null
  language: en
  stages:
  - id: start
    title: null
    modules:
    - id: welcome
      title: Welcome
      weight: 1
      resources: []
    resources: []
  resources: []

GET /playbooks:
  playbooks:
  - version: 1
    id: sherpa-nom035-v1
    title: Implementar la NOM-035
    language: es
    stages:
    - id: diagnostic
      title: Diagnóstico
      modules:
      - id: NOM035-001
        title: Diagnóstico inicial NOM-035
        weight: 35.0
        resources: []
      resources:
      - {title: Guía de diagnóstico rápido, url: null, blocker_type: null}
    resources:
    - {title: Cómo justificar el presupuesto ante la dirección, url: null, blocker_type: budget}

POST /memories/recordings:
  memory_id: 512f3052-9373-5cd9-82bd-41809e39a2a1
  content: The quick brown fox jumps over the lazy dog.
  memory_type: episodic
  product: default
  sensitivity: MEDIUM
  mode: SEMI
  source: {kind: recording, name: note.ogg, trace_id: null, duration_s: 3.346, transcript_sha256: 3f9cbba3320092ef42a12d61ccba2bb34f0fdd2b7746137da9ae0fad73b87471}
  metadata:
    type: observation
    people: []
    topics: [quick, brown, jumps, over, lazy]
    action_items: []
    extracted_by: rules
  source_session_id: null
  created_at: '2026-12-31T23:53:45.274620Z'
  updated_at: '2026-12-31T23:53:45.280446Z'

POST /memories:
  memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d
  content: The boiler is serviced every October.
  memory_type: episodic
  product: default
  sensitivity: MEDIUM
  mode: SEMI
  source: {kind: note}
  metadata:
    type: observation
    people: []
    topics: [serviced, october, boiler, every]
    action_items: []
    extracted_by: rules
  source_session_id: null
  created_at: '2026-12-31T23:53:45.303542Z'
  updated_at: '2026-12-31T23:53:45.305510Z'

GET /memories:
  memories:
  - memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d
    content: The boiler is serviced every October.
    memory_type: episodic
    product: default
    sensitivity: MEDIUM
    mode: SEMI
    source: {kind: note}
    metadata:
      type: observation
      people: []
      topics: [serviced, october, boiler, every]
      action_items: []
      extracted_by: rules
    source_session_id: null
    created_at: '2026-12-31T23:53:45.303542Z'
    updated_at: '2026-12-31T23:53:45.305510Z'
  withheld: 0
  warnings: []

POST /memories/search:
  memories:
  - memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d
    content: The boiler is serviced every October.
    memory_type: episodic
    product: default
    sensitivity: MEDIUM
    mode: SEMI
    source: {kind: note}
    metadata:
      type: observation
      people: []
      topics: [serviced, october, boiler, every]
      action_items: []
      extracted_by: rules
    source_session_id: null
    created_at: '2026-12-31T23:53:45.303542Z'
    updated_at: '2026-12-31T23:53:45.305510Z'
    similarity: 0.002168126533515835
    score: 0.3254696619242175
    passage: The boiler is serviced every October.
    offset_s: null
  search_mode: hybrid
  space: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  withheld: 0
  warnings: []

GET /memories/{memory_id}:
  memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d
  content: The boiler is serviced every October.
  memory_type: episodic
  product: default
  sensitivity: MEDIUM
  mode: SEMI
  source: {kind: note}
  metadata:
    type: observation
    people: []
    topics: [serviced, october, boiler, every]
    action_items: []
    extracted_by: rules
  source_session_id: null
  created_at: '2026-12-31T23:53:45.303542Z'
  updated_at: '2026-12-31T23:53:45.305510Z'

PATCH /memories/{memory_id}:
  memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d
  content: The boiler is serviced every November.
  memory_type: episodic
  product: default
  sensitivity: MEDIUM
  mode: SEMI
  source: {kind: note}
  metadata:
    type: observation
    people: []
    topics: [serviced, november, boiler, every]
    action_items: []
    extracted_by: rules
  source_session_id: null
  created_at: '2026-12-31T23:53:45.303542Z'
  updated_at: '2026-12-31T23:53:45.639823Z'

DELETE /memories/{memory_id}: {memory_id: d8633dc4-db52-43a4-9b0f-bbef50ffbc7d, status: forgotten}

POST /memories/reembed: {model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, next_model: null, waiting: 0,
  set_aside: 0, error: null}

GET /memories/reembed: {model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, next_model: null, waiting: 0,
  set_aside: 0, error: null}

POST /mcp:
  jsonrpc: '2.0'
  id: 1
  result:
    content:
    - {text: '{"user_id":"e58b5a68-8a01-46d2-8b00-b9fe85795d80","product":"default","playbook_id":"sherpa-nom035-v1","active_goal":"Cumplir
        la NOM-035 este trimestre","current_stage":"diagnostic","progress_score":0,"engagement_level":"medium","readiness_level":"low","risk_level":"low","next_best_action":"complete_module_1","next_best_action_payload":{"message":"Estás
        listo para el siguiente módulo: Diagnóstico inicial NOM-035","module_id":"NOM035-001"},"last_event_id":"6c5801a0-e5e6-45c4-8a03-5e46ee70dfca","updated_at":"2026-12-31T23:53:45.142349Z"}',
      type: text}
    isError: false
    structuredContent:
      user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80
      product: default
      playbook_id: sherpa-nom035-v1
      active_goal: Cumplir la NOM-035 este trimestre
      current_stage: diagnostic
      progress_score: 0
      engagement_level: medium
      readiness_level: low
      risk_level: low
      next_best_action: complete_module_1
      next_best_action_payload: {message: 'Estás listo para el siguiente módulo: Diagnóstico inicial NOM-035', module_id: NOM035-001}
      last_event_id: 6c5801a0-e5e6-45c4-8a03-5e46ee70dfca
      updated_at: '2026-12-31T23:53:45.142349Z'

POST /v1/audit:
  light: {requests: 13, steps: 73, findings: 0}
  deep: {status: not run, reason: audit.reviews_per_hour is 0, reviewed: 0, findings: 0, waiting: 0}

GET /v1/findings:
  findings: []
  total: 0

POST /v1/seal:
  light: {requests: 0, steps: 0, findings: 0}
  sealed: 36
  public_key: '-----BEGIN PUBLIC KEY-----

    MCowBQYDK2VwAyEAwZzuy4cpFhxjjRvuXWSSHGY6DFlRK9BKhbP1TGmQAvA=

    -----END PUBLIC KEY-----

    '
  tree_size: 36
  checkpoint: 'deck-log-1/2644d0644f2b4efd2060f66204e4e14b

    36

    +ovnvmdlJvE+N9kiVNQAs9hYVdQum/GLURzPYuAUIGg=

    2026-12-31T23:53:46Z


    — deck-log-1/2644d0644f2b4efd2060f66204e4e14b ShQpNU9ilsuRy+nu0g52wcbutDmGvyGjqCd91I162FHgb5SDIPa72n9GoUPhX2zXLyQ9etUoz8ho6VSsZPYNuZROjQg=

    '
  anchor: null
  warnings: []

POST /v1/verify:
  ok: true
  tree_size: 36
  steps: 36
  erased_steps: 0
  problem_count: 0
  problems: []

GET /v1/traces/{trace_id}/proof:
  format: deck-proof-1
  trace_id: 2d48c77a-8010-4192-ad59-e66421b0d16c
  checkpoint: 'deck-log-1/2644d0644f2b4efd2060f66204e4e14b

    36

    +ovnvmdlJvE+N9kiVNQAs9hYVdQum/GLURzPYuAUIGg=

    2026-12-31T23:53:46Z


    — deck-log-1/2644d0644f2b4efd2060f66204e4e14b ShQpNU9ilsuRy+nu0g52wcbutDmGvyGjqCd91I162FHgb5SDIPa72n9GoUPhX2zXLyQ9etUoz8ho6VSsZPYNuZROjQg=

    '
  ots: null
  requests:
  - salt: 0f1a4a2f26e7c80da204b849e36515d4
    tombstone: null
    steps:
    - index: 5
      path: [4171ba547e3c1a8aa9577426c8179451e60856ae225d3bb4f1052627c6adc4e4, 86362da510015754c2723f04362658ce468391e09dc55fee1bed0811e6ebf497,
        c9717005df65ee55ba38b9f8ed312442ee300b0b0eab4e472bc5c0dcc786ee25, a75bbca3bc3a8f6bbf302004ee992e44a9a25e6a86ab2ea3f116fe75c1aee59a,
        a8507d849f46c1ee6834bd7e8eeb90927e3e9ff470a248e9cfd7d429555744e8, fe757735d7a424eb8ad80ee5f60d0d0db3e01de8700883d5e00b796e82767c7a]
      row: {id: ef1fcf59-dc3c-4c45-a746-b0e82ae221b6, trace_id: 2d48c77a-8010-4192-ad59-e66421b0d16c, run_id: d4295954-48c5-44d0-ae99-709b38ac1db1,
        step_id: 3da00589-98a1-469a-ad67-cc991e2779b9, step_index: 6, step_type: COMPLETE, profile: FULL, batch_item_index: null,
        batch_items_total: null, timestamp_created: '2026-12-31T23:53:41.751562Z', timestamp_started: '2026-12-31T23:53:35.186746Z',
        timestamp_completed: '2026-12-31T23:53:41.747840Z', duration_ms: 6561, queue_wait_ms: 0, module_name: ASR_ENGINE,
        module_version: '1.0', provider_used: groq, fallback_level: 0, model_id: whisper-large-v3-turbo, model_version: null,
        deployment_used: '{"mode": "EXTERNAL", "tier_used": "EXTERNAL", "provider_used": "groq", "fallback_activated":
          false}', policy: null, status_code: SUCCESS, error_code: null, retries: 0, input_size_bytes: 107160, input_type: audio,
        output_size_bytes: null, confidence: '0.8187', coverage: '1.0000', tokens_input: null, tokens_output: null,
        validation_passed: true, schema_valid: true, cost_units: null, cost_currency: USD, encryption_profile: E2E_BASIC,
        data_sensitivity: MEDIUM, pii_detected: false, user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80, parent_trace_id: null,
        caller_step_id: c877023d-f28c-4945-8767-4a7eae6dc542, idempotency_key: 9cec174255ba413deb7b3edab017f3468c71201db2919372aa6a0195ae7e49f0,
        batch_id: null, module_claimed: null, provider_requested: null, error_message: null, input_hash: 8aa192c057228d3392d5b5440f2449219c68a200239efc059d510911136cc9b3,
        input_ref: 'hostinger://original/2026/12/31/09cb6d5e-2094-4669-b4f5-567cd9bb8647', output_hash: 3f9cbba3320092ef42a12d61ccba2bb34f0fdd2b7746137da9ae0fad73b87471,
        output_ref: 'hostinger://processed/2026/12/31/07bb10b6-c900-4d8d-b905-c8177db4f5bc', intermediate_refs: '[]',
        bandera_id: null, player_id: null, method_hash: null, human_readable: null, key_vault_ref: null, detail: null}
      personal_hash: 73528306b7fa6ede9829cea0b23a4558f6b6811074624d5c743d1c8c49227f0b

POST /v1/users: {user_id: 6be6d958-0da8-459e-9f21-823e3b16f7b6, token: deck_TOKEN}

GET /v1/users:
  users:
  - {user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80, email: null, is_owner: true, is_service: false}

POST /v1/tokens: {user_id: 6be6d958-0da8-459e-9f21-823e3b16f7b6, token: deck_TOKEN}

DELETE /v1/tokens: {user_id: 6be6d958-0da8-459e-9f21-823e3b16f7b6, token: null}

GET /v1/export:
  format: deck-export-1
  user_id: 6be6d958-0da8-459e-9f21-823e3b16f7b6
  exported_at: '2026-12-31T23:53:47.135158+00:00'
  tables:
    sessions: []
    memories: []
  queued_requests: []
  content: []

POST /v1/erasures: {erased: 6be6d958-0da8-459e-9f21-823e3b16f7b6, stand_in: 4927d677-4597-405a-a481-07f65668e2ff,
  files_rewritten: false}

GET /health: {status: ok}

GET /openapi.json:
  openapi: 3.1.0
  info: {title: DECK, version: 0.1.0}
  paths: {}

GET /v1/doctor:
  checks:
  - {name: policy, state: ok, detail: /var/lib/deck/deployment.yaml}

POST /v1/gc:
  dry_run: true
  counts: {content: 0, intermediates: 0, replays: 0, queued_requests: 0, orphans: 0}
  size_bytes: 0
  items: []
  problems: []

GET /v1/keys:
  keys:
  - {user_id: e58b5a68-8a01-46d2-8b00-b9fe85795d80, email: null, name: default, key_id: 1b5afd17-6c05-4532-b67c-6f283ef2e6b3,
    created_at: '2026-12-31T23:53:35.243845Z', retired_at: null, files: 19}
  master_key_id: c889a59e-44dd-35a8-c17d-e9156e9d129b
  rotation_unfinished: false

POST /v1/keys/rotate: {master_key_id: 2623578a-f58b-c422-2947-9efc55103554, data_keys: 1, files: 19}
