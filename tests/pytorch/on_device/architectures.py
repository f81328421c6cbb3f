"""Many of transformers' architectures, tiny and random, forward and backward."""

import pytest
import torch
import transformers

from support.on_npu import assert_same_step

# Each configuration takes those of these that it has.
TINY = dict(
    vocab_size=128,
    pad_token_id=0,
    hidden_size=32,
    intermediate_size=48,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=8,
    moe_intermediate_size=16,
    num_experts_per_tok=2,
    encoder_layers=1,
    decoder_layers=1,
    encoder_attention_heads=4,
    decoder_attention_heads=4,
    encoder_ffn_dim=48,
    decoder_ffn_dim=48,
    image_size=32,
    patch_size=8,
    sliding_window=6,
)
T5 = dict(d_kv=8, d_ff=48, num_decoder_layers=1)
WAVEFORM = dict(
    conv_dim=(16, 16),
    conv_kernel=(10, 3),
    conv_stride=(5, 2),
    num_conv_pos_embeddings=16,
    num_conv_pos_embedding_groups=2,
)
STAGES = dict(hidden_sizes=[8, 16, 24, 32], depths=[1, 1, 1, 1])


def text():
    mask = torch.ones(2, 12, dtype=torch.int64)
    mask[1, 9:] = 0
    return dict(input_ids=torch.randint(3, 128, (2, 12)), attention_mask=mask)


def decoder_text():
    return dict(decoder_input_ids=torch.randint(3, 128, (2, 7)))


def two_texts():
    return text() | decoder_text()


def image():
    return dict(pixel_values=torch.randn(2, 3, 32, 32))


def large_image():
    """After five halvings, batch normalisation still has more than two values to work on."""
    return dict(pixel_values=torch.randn(2, 3, 96, 96))


def video():
    return dict(pixel_values=torch.randn(2, 4, 3, 32, 32))


def waveform():
    return dict(input_values=torch.randn(2, 400))


def spectrogram():
    return dict(input_features=torch.randn(2, 80, 40)) | decoder_text()


# The inputs, and the settings that go beyond TINY.
ARCHITECTURES = {
    # Text
    "albert": (text, dict(embedding_size=16)),
    "bart": (two_texts, {}),
    "bloom": (text, {}),
    "convbert": (text, dict(embedding_size=32)),
    "deberta-v2": (text, dict(relative_attention=True, pos_att_type=["p2c", "c2p"])),
    "distilbert": (text, dict(hidden_dim=48)),
    "electra": (text, dict(embedding_size=16)),
    "falcon": (text, {}),
    "gemma2": (text, {}),
    "gemma3_text": (text, {}),
    "gpt_neox": (text, {}),
    "gptj": (text, dict(rotary_dim=4)),
    "longformer": (text, dict(attention_window=4)),
    "mistral": (text, {}),
    "modernbert": (text, {}),
    "mpnet": (text, {}),
    "olmo2": (text, {}),
    "opt": (text, dict(ffn_dim=48, word_embed_proj_dim=32)),
    "phi3": (text, {}),
    "qwen3": (text, {}),
    "roberta": (text, {}),
    "t5": (two_texts, T5),
    "xlnet": (text, dict(d_inner=48, d_head=8)),
    # Mixtures of experts
    "deepseek_v3": (
        text,
        dict(
            num_key_value_heads=4,
            n_routed_experts=4,
            n_group=2,
            topk_group=1,
            first_k_dense_replace=1,
            q_lora_rank=16,
            kv_lora_rank=16,
            qk_rope_head_dim=8,
            qk_nope_head_dim=8,
            v_head_dim=8,
        ),
    ),
    "gpt_oss": (text, dict(num_local_experts=4)),
    "mixtral": (text, dict(num_local_experts=4)),
    "qwen3_moe": (text, dict(num_experts=4)),
    "switch_transformers": (two_texts, dict(T5, num_experts=4, num_sparse_encoder_layers=1)),
    # State space and recurrent
    "jamba": (text, dict(num_experts=4, attn_layer_period=2, attn_layer_offset=1)),
    "mamba": (text, dict(state_size=4)),
    "mamba2": (text, dict(num_heads=8, n_groups=1, state_size=4, chunk_size=8)),
    "rwkv": (text, dict(attention_hidden_size=32)),
    # Vision
    "beit": (image, dict(use_relative_position_bias=True)),
    "convnext": (image, dict(hidden_sizes=[8, 16], depths=[1, 1], num_stages=2, patch_size=4)),
    "dinov2": (image, dict(image_size=48)),
    "efficientnet": (
        large_image,
        dict(
            drop_connect_rate=0.0,
            initializer_range=1.0,
            width_coefficient=0.25,
            depth_coefficient=0.25,
            hidden_dim=320,
        ),
    ),
    "mobilenet_v2": (large_image, dict(depth_multiplier=0.25)),
    "poolformer": (image, STAGES),
    "regnet": (image, dict(STAGES, groups_width=8)),
    "segformer": (image, dict(STAGES, num_attention_heads=[1, 2, 2, 4])),
    "swin": (
        image,
        dict(embed_dim=16, depths=[2, 2], num_attention_heads=[2, 4], window_size=2, patch_size=4),
    ),
    "videomae": (video, dict(num_frames=4)),
    # Speech
    "hubert": (waveform, WAVEFORM),
    "wav2vec2": (waveform, WAVEFORM),
    "wav2vec2-conformer": (waveform, WAVEFORM),
    "wavlm": (waveform, WAVEFORM),
    "whisper": (spectrogram, dict(max_source_positions=20)),
}
# The rest are not, so that they have no dropout. Outside it, these give zeros or no gradients.
IN_TRAINING_MODE = {"efficientnet", "mobilenet_v2", "rwkv"}


def takes(config, key):
    is_derived = isinstance(getattr(type(config), key, None), property)
    return hasattr(config, key) and not is_derived


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_step_agrees_with_the_cpu(name):
    make_inputs, settings = ARCHITECTURES[name]
    default = transformers.AutoConfig.for_model(name)
    tiny = {key: value for key, value in TINY.items() if takes(default, key)}
    config = transformers.AutoConfig.for_model(name, **tiny | settings)

    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    model.train(name in IN_TRAINING_MODE)
    assert_same_step(model, make_inputs())
