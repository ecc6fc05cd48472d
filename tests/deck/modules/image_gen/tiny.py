"""SDXL and Flux pipelines with a few thousand random weights, saved as the real ones are."""

import string

import diffusers
import torch
import transformers

_WIDTH = 8


def _clip_tokenizer():
    words = ["<|startoftext|>", "<|endoftext|>", *string.ascii_lowercase]
    words += [f"{letter}</w>" for letter in string.ascii_lowercase]
    vocabulary = {word: number for number, word in enumerate(words)}
    return transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)


def _clip(kind):
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "projection_dim"), _WIDTH)
    ends = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    shape = {"vocab_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    return kind(transformers.CLIPTextConfig(**sizes, **ends, **shape))


def _vae(blocks, **more):
    return diffusers.AutoencoderKL(
        block_out_channels=[_WIDTH] * blocks,
        down_block_types=["DownEncoderBlock2D"] * blocks,
        up_block_types=["UpDecoderBlock2D"] * blocks,
        norm_num_groups=2,
        mid_block_add_attention=False,
        **more,
    )


def save_sdxl(folder):
    """It draws 64 by 64."""
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=32,
        block_out_channels=(_WIDTH, _WIDTH),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        norm_num_groups=2,
        cross_attention_dim=2 * _WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + _WIDTH,
    )
    diffusers.StableDiffusionXLPipeline(
        vae=_vae(2),
        text_encoder=_clip(transformers.CLIPTextModel),
        text_encoder_2=_clip(transformers.CLIPTextModelWithProjection),
        tokenizer=_clip_tokenizer(),
        tokenizer_2=_clip_tokenizer(),
        unet=unet,
        scheduler=diffusers.EulerDiscreteScheduler(steps_offset=1),
    ).save_pretrained(folder, variant="fp16")


def save_flux(folder):
    """Like schnell, it takes no guidance. It draws 128 by 128."""
    torch.manual_seed(0)
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase)]
    t5 = {"d_model": _WIDTH, "d_kv": 4, "d_ff": _WIDTH, "num_layers": 1, "num_heads": 2}
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=0,
        attention_head_dim=_WIDTH,
        num_attention_heads=1,
        joint_attention_dim=_WIDTH,
        pooled_projection_dim=_WIDTH,
        axes_dims_rope=(2, 2, 4),
    )
    diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=_vae(1, latent_channels=1, shift_factor=0.1),
        text_encoder=_clip(transformers.CLIPTextModel),
        tokenizer=_clip_tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(transformers.T5Config(vocab_size=64, **t5)),
        tokenizer_2=transformers.T5Tokenizer(vocab=pieces, extra_ids=0),
        transformer=transformer,
    ).save_pretrained(folder)
