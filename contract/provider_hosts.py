"""The commercial APIs that LiteLLM knows, by its names, and the hosts at which they answer.

Written out, because loading LiteLLM takes seconds. A test compares it with the pinned version.
"""

from fnmatch import fnmatchcase

# A provider, and then the hosts of its API and of the files that it makes.
_THROUGH_LITELLM = """
abliteration api.abliteration.ai
ai21 api.ai21.com
ai21_chat api.ai21.com
aiand api.aiand.com
aihubmix aihubmix.com
aiml api.aimlapi.com cdn.aimlapi.com
anthropic api.anthropic.com
apertis api.stima.tech
assemblyai *.assemblyai.com
aws_polly polly.*.amazonaws.com
azure *.openai.azure.com *.cognitiveservices.azure.com *.api.cognitive.microsoft.com
azure_ai *.ai.azure.com
baseten inference.baseten.co
bedrock bedrock-runtime*.amazonaws.com *.bedrock-runtime.*.amazonaws.com
bedrock_mantle bedrock-mantle.*.api.aws
bigmodel open.bigmodel.cn
black_forest_labs *.bfl.ai
bytez api.bytez.com
cerebras api.cerebras.ai
charity_engine api.charityengine.services
chutes llm.chutes.ai
clarifai api.clarifai.com
clf_ai_gateway api.clfaigateway.dev
cloudflare api.cloudflare.com gateway.ai.cloudflare.com
codestral codestral.mistral.ai
cognition api.cognition.ai
cohere api.cohere.ai api.cohere.com
cohere_chat api.cohere.ai api.cohere.com
cometapi api.cometapi.com
compactifai api.compactif.ai
coralbricks inference.coralbricks.ai
cortecs api.cortecs.ai
crusoe api.inference.crusoecloud.com
darkbloom api.darkbloom.dev
dashscope dashscope*.aliyuncs.com
databricks *.cloud.databricks.com *.azuredatabricks.net
datarobot app.datarobot.com
deepgram api*.deepgram.com
deepinfra api.deepinfra.com
deepseek api.deepseek.com
edenai api.edenai.run
elevenlabs api*.elevenlabs.io
empiriolabs api.empiriolabs.ai
empower app.empower.dev
fal_ai fal.run *.fal.run fal.media *.fal.media
featherless_ai api.featherless.ai
fireworks_ai api.fireworks.ai *.direct.fireworks.ai
friendliai api.friendli.ai
galadriel api.galadriel.com api.galadriel.ai
gemini generativelanguage.googleapis.com
github models.inference.ai.azure.com models.github.ai
gmi api.gmi-serving.com
gnani api.vachana.ai
gradient_ai inference.do-ai.run
gradium *api.gradium.ai
groq api.groq.com
helicone ai-gateway.helicone.ai
heroku *.inference.heroku.com
hostinger_router router.hostinger.com
huawei_maas api-ap-southeast-1.modelarts-maas.com
hyperbolic api.hyperbolic.ai api.hyperbolic.xyz
inception api.inceptionlabs.ai
inferenceapis api.inferenceapis.com
jina_ai api.jina.ai
kyma kymaapi.com
lambda_ai api.lambda.ai
libertai api.libertai.io
llamagate api.llamagate.dev
lyceum api.lyceum.technology
meta api.meta.ai
meta_llama api.llama.com
minimax api.minimax.io api.minimaxi.com
mistral api.mistral.ai
modelscope api-inference.modelscope.cn
moonshot api.moonshot.ai api.moonshot.cn
morph api.morphllm.com
nadir api.getnadir.com
nano-gpt nano-gpt.com
nebius api.studio.nebius.ai api.tokenfactory.nebius.com
neosantara api.neosantara.xyz
nlp_cloud api.nlpcloud.io
novita api.novita.ai
nscale inference.api.nscale.com
nvidia_nim *.api.nvidia.com
openai api.openai.com *.api.openai.com
opencode_go opencode.ai
openinfer api.openinfer.ai
openrouter openrouter.ai *.openrouter.ai
ovhcloud *.endpoints.kepler.ai.cloud.ovh.net
parasail api.parasail.io
perplexity api.perplexity.ai
perplexity_orchestrator api.perplexity.ai
pinstripes pinstripes.io
poe api.poe.com
prism api.prisminference.com
publicai api.publicai.co
qwen_ai_platform dashscope*.aliyuncs.com
qwencloud dashscope*.aliyuncs.com
recraft *.recraft.ai
refuseless api.refuseless.com
reka api.reka.ai
replicate api.replicate.com replicate.delivery *.replicate.delivery
resetdata api.resetdata.ai
runwayml api.dev.runwayml.com dnznrvs05pmza.cloudfront.net
sagemaker_chat runtime.sagemaker.*.amazonaws.com
sail api.sailresearch.com
sambanova api.sambanova.ai
sarvam api.sarvam.ai
scaledown api.scaledown.xyz
scaleway api.scaleway.ai
scx-ai api.scx.ai
snowflake *.snowflakecomputing.com
soniox api*.soniox.com
stability api.stability.ai
streamlake vanchin.streamlake.ai
synthetic api.synthetic.new
tencent *.tencentcloudmaas.com
tensormesh serverless.tensormesh.ai
together_ai api.together.ai api.together.xyz
v0 api.v0.dev
veniceai api.venice.ai
vercel_ai_gateway ai-gateway.vercel.sh
vispark api.lab.vispark.in
volcengine ark.*.volces.com
voyage api.voyageai.com ai.mongodb.com
wally inference.runanywhere.ai
wandb api.inference.wandb.ai
xai api.x.ai *.api.x.ai imgen.x.ai
xiaomi_mimo api.xiaomimimo.com
zai api.z.ai
zerogpu api.zerogpu.ai
zoom_ai api.zoom.us
"""
# For these LiteLLM needs more than a key, or uses an HTTP client that DECK cannot confine. They can
# be set up as any OpenAI-compatible address is.
_BY_ADDRESS_ONLY = """
amazon_nova api.nova.amazon.com
anyscale api.endpoints.anyscale.com
chatgpt chatgpt.com
gigachat gigachat.devices.sberbank.ru
github_copilot *.githubcopilot.com
huggingface router.huggingface.co api-inference.huggingface.co
oci inference.generativeai.*.oraclecloud.com
ollama ollama.com
predibase serving.app.predibase.com
sap api.ai.*.hana.ondemand.com
vertex_ai *aiplatform.googleapis.com aiplatform.*.googleapis.com
watsonx *.ml.cloud.ibm.com
"""


def _table(text: str) -> dict[str, list[str]]:
    return {name: hosts for name, *hosts in map(str.split, text.strip().splitlines())}


LITELLM_PROVIDERS = _table(_THROUGH_LITELLM)
HOSTS = LITELLM_PROVIDERS | _table(_BY_ADDRESS_ONLY)


def is_host_of(provider: str, host: str) -> bool:
    host = host.lower().rstrip(".")
    return any(fnmatchcase(host, pattern) for pattern in HOSTS.get(provider, ()))


def provider_at(host: str) -> str | None:
    return next((name for name in HOSTS if is_host_of(name, host)), None)
