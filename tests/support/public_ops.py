"""Every public op, as a line of Python from which random programs are made.

The names in braces are filled in by `random_programs.Operands`. A line that raises an error for
the operands that it is given is left out, so none has to say which shapes and dtypes it takes.
"""


def each(template, names):
    return [template.replace("$", name) for name in names.split()]


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


POINTWISE = [
    *each("{a}.$()", "neg abs sign square sqrt rsqrt reciprocal floor ceil round trunc clone"),
    *each("{a}.$()", "exp expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh cosh"),
    *each("{a}.$()", "tanh sigmoid relu isnan isinf isfinite nan_to_num logical_not bitwise_not"),
    *each("{a}.$()", "acosh asinh atanh erfinv exp2 frac logit deg2rad rad2deg"),
    *each("{a}.$()", "half float double bool"),
    *each("{a}.nan_to_num().clamp(0, 100).$()", "byte short int long"),  # Else it is undefined.
    *each("{a}.$({b})", "add sub mul div pow remainder floor_divide atan2 maximum minimum"),
    *each("{a}.$({b})", "eq ne lt le gt ge isclose clamp_min clamp_max fmod hypot logaddexp xlogy"),
    *each("{a}.$({b})", "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor"),
    *each("{a} $ {number}", "+ - * / ** % // < =="),
    *each("{number} $ {a}", "- / ** %"),
    *each("{a}.$({b}, {c}, value={number})", "addcmul addcdiv"),
    *each("{a}.$(-1, {number})", "clamp clip"),
    *each("F.$({a})", "relu6 leaky_relu elu selu gelu silu mish logsigmoid hardtanh"),
    *each("F.$({a})", "softplus softsign celu hardsigmoid hardswish"),
    *lines("""
        {a} / {twin}
        ({a} - {twin}) / ({a} * {twin})
        {a}.div({b}, rounding_mode="trunc")
        {a}.lerp({b}, {c})
        {a}.clamp({b}, {c})
        {a}.where({mask}, {b})
        {a}.masked_fill({mask}, {number})
        {a}.nan_to_num().clamp(0, 100).to({dtype})
        ({a} > 0).type({dtype}).type_as({a})
        F.gelu({a}, "tanh")
        F.threshold({a}, 0.5, {number})
    """),
]

REDUCTIONS = [
    *each("{a}.$({dims}, keepdim={flag})", "sum mean amax amin any all var std logsumexp"),
    *each("{a}.$({dim})", "nansum nanmean"),
    *each("{a}.$({dim}, keepdim={flag})", "prod argmax argmin"),
    *each("{a}.$({dim})[{flag}]", "max min median"),
    *each("{a}.$()", "sum max argmin"),
    *each("{a}.$({dim})", "count_nonzero cumsum cumprod softmax log_softmax"),
    *lines("""
        {a}.norm({small}, {dim})
        minigrad.linalg.vector_norm({a}, dim={dim})
        {a} @ {matrix}
        {a} @ {row}
    """),
]

LAYERS = [
    *each("F.$({a}, {small}, {step}, {small} // 2)", "max_pool1d max_pool2d avg_pool1d avg_pool2d"),
    *each("F.$({a}, {twin}, reduction={how})", "mse_loss l1_loss smooth_l1_loss huber_loss"),
    *each("F.$({a}, {small})", "adaptive_avg_pool1d adaptive_max_pool1d adaptive_max_pool2d"),
    *each("F.$({a}, {small})", "adaptive_avg_pool3d avg_pool3d max_pool3d"),
    *each("F.$({a}, {kernel}.transpose(0, 1), None, {step})", "conv_transpose1d conv_transpose2d"),
    "F.conv_transpose3d({a}[..., None], {kernel}.transpose(0, 1)[..., None])",
    *each("F.$({a}, {twin})", "cosine_similarity pairwise_distance"),
    *each("F.$({a}, dim={dim})", "glu softmin"),
    *each("F.$({a}, {small})", "group_norm local_response_norm"),
    *each("F.$({a}, scale_factor=1.5, mode={stretch})", "interpolate upsample"),
    *each("{a}.$({twin})", "dist cross"),
    *each("{a}.$()", "cov corrcoef"),
    *each("minigrad.$({a}, {dim})[{flag}]", "std_mean var_mean"),
    *each("minigrad.$({a}, dim={dim})", "trapezoid trapz"),
    *each("{square}.$()", "det logdet inverse"),
    *each("minigrad.linalg.$({square})", "inv cholesky matrix_norm"),
    *each("F.$({a}, {labels}, reduction={how})", "cross_entropy nll_loss multi_margin_loss"),
    *lines("""
        {a}.matmul({twin}.mT)
        {a}.mT.mm({twin})
        {a}.bmm({twin}.mT)
        {a}.mv({row})
        {a}.dot({twin})
        {a}.outer({row})
        {a}.kron({twin}.flatten()[:3])
        {a}.addmm({a} @ {matrix}, {matrix}.T)
        {a}.trace()
        {a}.diff(dim={dim})
        minigrad.einsum("abc,adc->dba", {a}, {twin})
        minigrad.cdist({a}, {twin})
        F.linear({a}, {matrix}.T, {matrix}[0])
        F.conv1d({a}, {kernel}, None, {step}, {small} - 1)
        F.conv2d({a}, {kernel}, {kernel}[:, 0, 0, 0], {step}, {small} - 1)
        F.adaptive_avg_pool2d({a}, {small})
        F.batch_norm({a}, None, None, {channel}, {channel}, training=True)
        F.batch_norm({a}, {channel}.detach(), {channel}.detach().abs() + 1)
        F.layer_norm({a}, {a}.shape[-1:], {row}, {row})
        F.normalize({a}, dim={dim})
        F.cross_entropy({a}, {twin}.softmax(1), label_smoothing=0.1)
        F.binary_cross_entropy({a}.sigmoid(), {twin}.sigmoid())
        F.binary_cross_entropy_with_logits({a}, {twin}, reduction={how})
        F.kl_div({a}, {twin}.abs(), reduction="sum")
        F.cosine_embedding_loss({a}, {twin}, {a}[:, 0].sign())
        F.ctc_loss({a}[:3].log_softmax(-1), minigrad.tensor([1]), [len({a}[:3])], [1])
        F.hinge_embedding_loss({a}, {twin}.sign())
        F.margin_ranking_loss({a}, {twin}, {a}.sign())
        F.triplet_margin_loss({a}, {twin}, {a}.flip(0))
        F.conv3d({a}[..., None], {kernel}[..., None], None, {step}, {small} - 1)
        F.fold({a}, ({a}.size(-1), {a}.size(-2)), (1, {a}.size(-2)))
        F.bilinear({a}, {twin}, {matrix}.T[:3, None] * {row}[:, None])
        F.instance_norm({a})
        F.rms_norm({a}, {a}.shape[-1:], {row})
        F.prelu({a}, {channel})
        F.scaled_dot_product_attention({a}, {twin}, {a}, is_causal={flag})
        F.affine_grid({a}[:, :2, :3], (len({a}), 1, 5, 7), {flag})
        F.grid_sample({a}, {twin}[..., :2].nan_to_num().tanh(), align_corners={flag})
        {a}.baddbmm({a} @ {twin}.mT, {a})
        {a}.quantile(0.3, {dim})
        {square}.slogdet()[{flag}]
        {square}.matrix_power({small})
        minigrad.tensordot({a}, {matrix}, 1)
        minigrad.linalg.solve({square}, {matrix})
        minigrad.linalg.solve_triangular({square}, {matrix}, upper={flag})
        {a}.scatter_add({dim}, {index}, {twin})
        {a}.index_add({dim}, {picks}, {twin}.index_select({dim}, {picks}))
    """),
]

# These move numbers without rounding them. Many give views.
MOVES = [
    *each("{a}.$()", "flatten ravel squeeze t contiguous detach cpu tril triu diag diagonal"),
    *each("{a}.$()", "fliplr flipud rot90 diag_embed pin_memory to_dense"),
    *each("{a}.$({dim})[{flag}]", "cummax cummin mode"),
    *each("F.$({a}, {step})", "pixel_shuffle pixel_unshuffle"),
    *each("{a}.$({dim})", "unsqueeze flip argsort"),
    *each("{a}.$({dim}, -1)", "transpose swapaxes movedim"),
    *each("{a}.$({small}, {dim})", "roll repeat_interleave"),
    *each("{a}.$({small}, {dim})[-1]", "split chunk tensor_split"),
    *each("{a}.$({a}.shape[::-1])", "reshape view"),
    *each("{a}.$({twin}.T)", "reshape_as view_as"),
    *each("{a}.$({small}, *{a}.shape)", "expand repeat"),
    *each("{a}.$(({small}, *{a}.shape))", "broadcast_to tile new_zeros new_ones"),
    *each("minigrad.$([{a}, {twin}, {a}], {dim})", "cat concat concatenate stack"),
    *each("minigrad.$([{a}, {twin}])", "hstack vstack column_stack"),
    *each("minigrad.$({a})", "zeros_like ones_like as_tensor asarray atleast_1d atleast_2d"),
    *each("{a}[tuple(minigrad.$(*{a}.shape[:2]))]", "tril_indices triu_indices"),
    *each("{a} * minigrad.$({a}.shape)", "zeros ones"),
    *each("{a} * minigrad.$(0, 1, {a}.size(-1))", "linspace logspace"),
    *lines("""
        {a}.T
        {a}.data
        {a}.permute(-1, *range({a}.ndim - 1))
        {a}.unflatten({dim}, (1, -1))
        {a}.unbind({dim})[-1]
        {a}.narrow({dim}, 1, {small})
        {a}.unfold({dim}, {small}, {step})
        {b}.expand_as({a})
        {a}[{key}]
        {a}[{mask}]
        {a}.masked_select({mask})
        {a}[{mask}.nonzero(as_tuple=True)]
        {a}.movedim({dim}, 0)[{picks}]
        {a}.movedim({dim}, -1)[..., {picks} - 1]
        {a}.gather({dim}, {index})
        {a}.index_select({dim}, {picks})
        {a}.scatter({dim}, {index}, {twin})
        {a}.select({dim}, -1)
        {a}.take({index})
        {a}.take_along_dim({index}, {dim})
        {a}.index_fill({dim}, {picks}, 1)
        {a}.index_copy({dim}, {picks}, {twin}.index_select({dim}, {picks}))
        {a}.kthvalue({small}, {dim})[{flag}]
        {mask}.argwhere()
        minigrad.isin({a}, {row})
        minigrad.bucketize({a}, {row}.sort()[0])
        minigrad.searchsorted({row}.sort()[0], {a})
        minigrad.broadcast_tensors({a}, {b})[1]
        minigrad.cartesian_prod({row}, {row}[:3])
        F.max_unpool2d(*F.max_pool2d({a}, 2, return_indices=True), 2)
        {a}.sort({dim}, {flag})[0]
        {a}.topk({small}, {dim})[{flag}]
        {a}.new_full({a}.shape, 3)
        {a}.new_tensor([1, 0, 2])
        {a}.new_empty({a}.shape).copy_({b})
        {a} * minigrad.arange({a}.size(-1))
        {a} * minigrad.eye(*{a}.shape)
        {a} + minigrad.full({a}.shape, 2)
        {a} + minigrad.tensor([3.0])
        minigrad.full_like({a}, 1)
        minigrad.empty_like({a}).copy_({b})
        minigrad.empty({a}.shape).copy_({a})
        minigrad.meshgrid({row}, {row})[{flag}]
        F.embedding({picks}, {a}.movedim({dim}, 0))
        F.one_hot({index}, {a}.size({dim}))
        F.pad({a}, (1, {small}), {padding})
    """),
]

WRITES = [
    *each("{a}.$()", "neg_ abs_ sign_ floor_ round_ sqrt_ exp_ log_ tanh_ sigmoid_ relu_"),
    *each("{a}.$()", "zero_ tril_ triu_ ceil_ sin_ cos_ erfinv_ log1p_ nan_to_num_"),
    *each("{a}.$()", "reciprocal_ rsqrt_ square_"),
    *each("{a}.$({twin})", "eq_ ne_ lt_ le_ gt_ ge_ fmod_"),
    *each("{a}.$({twin})", "add_ sub_ mul_ div_ pow_ remainder_ floor_divide_ copy_"),
    *each("{a}.$({twin})", "bitwise_and_ bitwise_or_ bitwise_xor_ clamp_min_ clamp_max_"),
    *each("{a}.$({twin}, {twin})", "addcmul_ addcdiv_ lerp_"),
    *each("{a}.$(0, 1)", "clamp_ clip_"),
    *each("{a}.$({dim}, {index}, {twin})", "scatter_ scatter_add_"),
    *each("{a}.clone().$(0)", "squeeze_ unsqueeze_"),
    *lines("""
        {a}.clone().t_()
        {a}.detach().clone().resize_({small}, 5)
        {b}.detach().clone().resize_as_({a})
        {a}.clone().transpose_({dim}, -1)
        {a}.fill_diagonal_(1)
        {a}.addmm_({a} @ {matrix}, {matrix}.T)
        {a}.index_fill_({dim}, {picks}, 1)
        {a}.index_copy_({dim}, {picks}, {twin}.index_select({dim}, {picks}))
        {a}.masked_fill_({mask}, 1)
        {a}.index_add_({dim}, {picks}, {twin}.index_select({dim}, {picks}))
        {a}[{key}].fill_(1)
        {a}[{key}].add_({twin}[{key}])
        assign({a}, s_[{key}], {twin}[{key}])
        assign({a}, s_[{key}], {a}.flip({dim})[{key}])
        assign({a}, s_[1:], {a}[:-1].clone())
        assign({a}, {mask}, 0)
        assign({a}, {mask}, {twin}[{mask}])
        assign({a}.movedim({dim}, 0), {picks}, 1)
    """),
]

DRAWS = [
    *each("F.$({a}, 0.3)", "dropout dropout1d dropout2d dropout3d gumbel_softmax"),
    *each("{a} + minigrad.$({a}.shape)", "rand randn"),
    *each("{a} * minigrad.$({a})", "rand_like randn_like"),
    *each("{a}.detach().clone().$()", "uniform_ normal_ exponential_ bernoulli_"),
    *lines("""
        {a}.detach().clone().random_(0, 2)
        {a} + minigrad.randint(5, {a}.shape)
        {a}[minigrad.randperm(len({a}))]
        {a}.sigmoid().bernoulli()
        {a}.softmax(-1).multinomial(2, True)
        minigrad.randint_like({a}, 2)
        minigrad.normal({a}.detach(), 2.0)
    """),
]

OPS = POINTWISE + REDUCTIONS + LAYERS + MOVES + WRITES + DRAWS
# Lines with these names can take memory in the square of a length.
SQUARING = (
    r"outer|mT|cdist|cov|corrcoef|bilinear\(|attention|diag|eye|meshgrid|one_hot|isin\(|mode\("
)

# The other public functions and methods. Compiling refuses those that need a tensor's values.
NEED_VALUES = """
    item tolist numpy equal allclose unique bincount histc histogram masked_scatter masked_scatter_
    pinverse pinv eigh eigvalsh svd svdvals qr lstsq matrix_rank
"""
OTHER_NAMES = """
    subtract multiply divide true_divide absolute negative greater greater_equal less less_equal
    not_equal arccos arccosh arcsin arcsinh arctan arctan2 arctanh ger moveaxis swapdims row_stack
"""
NO_OPS = """
    get_default_dtype set_default_dtype set_default_tensor_type set_float32_matmul_precision
    set_flush_denormal set_default_device set_num_interop_threads use_deterministic_algorithms
    are_deterministic_algorithms_enabled range
    broadcast_shapes is_complex get_device storage storage_offset stride new vmap scan
    manual_seed seed initial_seed get_rng_state set_rng_state save load compile set_printoptions
    no_grad enable_grad set_grad_enabled inference_mode is_grad_enabled finfo iinfo
    set_num_threads get_num_threads is_tensor is_floating_point is_contiguous from_numpy
    backward requires_grad_ retain_grad register_hook detach_ cuda
    dim ndimension numel nelement element_size untyped_storage
    FloatTensor DoubleTensor LongTensor IntTensor ByteTensor BoolTensor
"""
