"""Every public function and method gives PyTorch's values, dtypes and gradients."""
# ruff: noqa: E501, SIM905

import inspect
import itertools
import re

import numpy as np
import pytest
from both_libraries import assert_same, compare, run, torch

import minigrad

random = np.random.default_rng(0)
FLOATS = {
    "x": random.normal(size=(3, 4)),
    "y": random.normal(size=(3, 4)),
    "p": random.uniform(0.1, 0.9, (3, 4)),
    "c": random.normal(size=(2, 3, 4)),
    "d": random.normal(size=(2, 4, 3)),
    "q": random.normal(size=(4, 4)),
    "v": random.normal(size=4),
    "s": np.array(0.7),
    "e": np.zeros((0, 4)),
    "ties": np.array([[1.0, 3, 3, 0], [0, 0, 2, 2], [1, 3, 0, -1]]),
    "holes": np.array([[1.0, np.nan, 3], [2, 0, -1]]),
}
OTHERS = {
    "i": np.array([[0, 2, 1, 0], [1, 0, 0, 2]]),
    "k": np.array([2, 0, 2]),
    "m": FLOATS["x"] > FLOATS["y"],
    "u": np.array([200, 3, 100], np.uint8),
}

UNARY = """neg abs sign floor ceil trunc round square sqrt rsqrt reciprocal exp expm1 log log1p log2
log10 sin cos tan asin acos atan sinh cosh tanh erf sigmoid relu clone isnan isinf isfinite
logical_not nan_to_num sum mean prod max min amax amin argmax argmin median var std norm any all
count_nonzero flatten squeeze t nonzero""".split()
BINARY = """add sub mul div pow remainder floor_divide atan2 maximum minimum eq ne lt le gt ge
logical_and logical_or logical_xor""".split()
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "and": "&", "or": "|", "xor": "^", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">",
    "ge": ">=",
}  # fmt: skip
ALONG = """sum mean prod max min amax amin argmax argmin median var std any all logsumexp""".split()

CASES = [
    "k.unique(dim=0), T.stack([k, k, k + 1]).unique(return_inverse=True, return_counts=True, dim=0)",
    "i.unique(dim=-1, return_inverse=True), x.norm(dtype=T.float64), x.cumprod(0, dtype=T.float64)",
    "T.linalg.norm(c, 1, (2, 0), True)",
    *[f"T.linalg.norm(x, {order})" for order in ("1", "-1", "T.inf", "-T.inf")],
    "T.tensor([T.finfo().eps, T.finfo(T.float16).max], dtype=T.float32), T.tensor(T.iinfo(T.int8).min)",
    *[
        f"T.nn.functional.mse_loss(x, y, weight=p, reduction={r!r})"
        for r in ("mean", "sum", "none")
    ],
    "(x * 1).unsqueeze_(0).mul_(y).squeeze_(0), x.sum(axis=1, keepdims=True)",
    *[f"T.{name}(input=p), s.{name}()" for name in UNARY if name not in ("var", "std")],
    *[f"p.{name}(v), T.{name}(s, p)" for name in BINARY if name != "floor_divide"],
    *[f"c.{name}(1), c.{name}(dim=-1, keepdim=True), c.{name}(axis=0)" for name in ALONG],
    *[f"s.{name}(0), s.{name}(-1, True)" for name in ALONG if name not in ("var", "std")],
    *[
        f"z = p * 1; z.{name}_(); z"
        for name in "neg abs sign floor round sqrt exp log square log1p sin cos erfinv rsqrt reciprocal nan_to_num tanh sigmoid relu tril triu zero".split()
    ],
    *[f"z = p * 1; z.{name}_(v); z" for name in ("add", "sub", "mul", "div", "pow", "remainder")],
    *[f"z = p * 1; z {sign}= v; w = z * 1; w {sign}= 2; w" for sign in ("+", "-", "*", "/", "**")],
    *r"""
-x, +x, abs(x), ~m, ~i, 2 ** x, p ** -1.5, x ** 2, x ** 0, 2 - x, 2 / p, x % 0.3, x @ q
T.add(x, other=y, alpha=0.1), x.sub(y, alpha=3), x.add(0.1, alpha=3), x.pow(exponent=3)
x.div(p, rounding_mode="floor"), x.div(0.3, rounding_mode="trunc"), (i - 1).div(2, rounding_mode="trunc")
x.detach().floor_divide(p.detach()), i // 2, 7 // (i + 1), (i - 5) % 3, u / 255, u + u, u * 0.5
z = i.clone(); z //= 2; z.floor_divide_(1); z %= 2; z |= 4; z &= 5; z ^= i; z
z = i.clone(); z.bitwise_or_(4); z.bitwise_and_(6); z.bitwise_xor_(1); z
i.bitwise_and(1), i.bitwise_or(4), i.bitwise_xor(i), m.bitwise_not()
x.addcmul(tensor1=y, tensor2=p, value=2), x.addcdiv(y, p, value=2), x.lerp(y, 0.3), x.lerp(y, p)
z = x * 1; z.addcmul_(y, p); z.addcdiv_(y, p, value=2); z.lerp_(y, 0.1); z
x.round(decimals=1), T.tensor([0.5, 1.5, -2.5]).round(), T.tensor([1000.0, 8]).double().log10().floor()
x.clamp(-0.5, 0.5), x.clip(max=0), x.clamp(min=y), x.clamp(y, p), x.clamp_min(0), x.clamp_max(0)
i.clamp(0.5, 1.5), i.clamp(max=1), holes.detach().clamp(0, 2)
z = x * 1; z.clamp_(-1, 1); z.clip_(max=0.9); z.clamp_min_(-0.5); z.clamp_max_(0.5); z
ties.max(), ties.amax(1), ties.amin(0), ties.max(1), ties.min(0), ties.maximum(ties.flip(0))
ties.relu(), ties.abs(), ties.minimum(ties.flip(1)), ties.norm(1), ties.prod(1), ties.cumprod(1)
holes.max(), holes.min(), holes.max(1), holes.argmin(1), holes.sort(1), holes.sort(1, True)
holes.maximum(s), holes.minimum(s), holes.nan_to_num(2.0), holes.median(1)
T.max(x, y), T.min(x, other=y), x.max(1).values, x.min(1).indices
T.where(m, x, v), T.where(m, x, 0), T.where(m, 1, 2), T.where(m, 1.0, 0), x.where(m, y), T.where(m)
T.where(condition=m, input=x, other=s), x.masked_fill(m, 0.1), x.masked_fill(m[0], s), m.masked_fill(m, 0)
z = x * 1; z.masked_fill_(m, -inf); z.masked_fill_(m, s); z
x.isclose(x + 1e-7), x.allclose(y), x.allclose(x), x.equal(x), x.equal(v), u.isclose(u + 1, atol=1)
holes.isclose(holes), holes.isclose(holes, equal_nan=True)
c.sum((0, -1)), c.mean([1, 2], True), c.amax((0, 1)), c.logsumexp((0, 2)), c.sum(1, keepdims=True)
u.sum(), m.sum(1), u.prod(), u.cumsum(0), u.sum(dtype=T.uint8), i.mean(dtype=T.float64), m.max()
c.var(), c.std(), c.var(1, False), c.std((0, 1), correction=2), c.var(unbiased=False), c.std(False)
c.norm(1), c.norm(3, 1), c.norm(inf), c.norm(-inf, 0), c.norm(0.5), c.norm(dim=(1, 2), keepdim=True)
x.norm("fro"), T.linalg.norm(x), T.linalg.norm(x, 1, dim=1), T.linalg.vector_norm(c, ord=3)
ties.detach().norm(0), T.cdist(x.detach(), q.detach()), T.cdist(c.detach(), q.detach(), p=1)
c.cumsum(1), c.cumprod(-1), s.cumsum(0), s.cumprod(0), i.cumsum(0, dtype=T.float32), i.count_nonzero(1)
c.softmax(1), c.log_softmax(dim=-1), s.softmax(0), x.masked_fill(m & (x > 1), -inf).softmax(1)
c.sort(1), c.sort(descending=True), ties.sort(dim=1, descending=True, stable=True), c.argsort(0)
c.topk(2), c.topk(k=1, dim=1, largest=False), s.topk(1), s.sort()
e.sum(), e.sum(0), e.mean(1), e.prod(0), e.softmax(0), e.softmax(1), e.max(1), e.all(), e.any(0)
e @ q, e.T @ e, e.flatten(), e.reshape(2, 0), T.cat([e, x]), e.cumsum(0), e.norm(), e.sort(0), e[:, 1]
e.detach().logsumexp(0), e.detach().mean(), e.split(2), x[:0] * v, x[[]], x[T.zeros(3).bool()]
c.reshape(4, -1), c.reshape(shape=(24,)), c.view(-1, 2), c.view(size=[6, 4]), c.view_as(d)
c.reshape_as(d), x.T.reshape(-1), c.flatten(1), c.flatten(0, 1), c.unflatten(2, (2, -1))
c[:1].squeeze(0), c.squeeze(1), c[:1, :1].squeeze((0, 1)), c.unsqueeze(-1), s.unsqueeze(0)
z = i.clone(); z.unsqueeze_(0); z.unsqueeze_(2); z.squeeze_(0); z
c.permute(0, -1, 1), c.permute(dims=(2, 0, 1)), c.transpose(0, -1), c.swapaxes(0, 1), x.T, c.mT
c.movedim(0, -1), c.movedim((0, 1), (2, 0)), s.movedim(0, 0), x.T.contiguous(), x.T.is_contiguous()
v.expand(2, 3, -1), v.expand(size=(1, 4)), v.expand_as(c), s.broadcast_to((2, 2)), T.broadcast_to(v, (3, 4))
x.repeat(2, 1, 2), x.tile((2,)), x.repeat_interleave(2), x.repeat_interleave(k, dim=0)
c.flip(0, 2), c.flip(dims=[1]), c.roll(1), c.roll((1, -2), (0, 2)), c.unfold(1, 2, 1), v.unfold(0, 2, 2)
T.cat([x, y, q]), T.concat((x, y), dim=-1), T.concatenate([x, y], axis=1), T.cat([T.tensor([]), x])
T.stack([x, y], -1), T.stack([s, s]), T.hstack([x, y]), T.hstack([v, s]), T.vstack([v, x]), T.cat([i, x])
c.split(3, -1), c.split([1, 2], 1), c.split(split_size=1), c.chunk(2, 1), c.unbind(-1), c.narrow(2, -3, 2)
T.meshgrid(v, x[:, 0], indexing="ij"), T.meshgrid([v, x[:, 0], s], indexing="xy")
c.tril(), c.triu(1), x.tril(-1), m.triu(), v.diag(), v.diag(-1), x.diag(1), c.diagonal(-1, 2, 1), x.trace()
x.gather(0, i), x.gather(dim=1, index=i), x.index_select(1, k), x.masked_select(m), v.masked_select(m)
x.scatter(0, i[:1], y[:1]), x.detach().scatter(0, i[:1], y.detach()), x.scatter(1, i, 2.0), x.scatter(1, i, value=3), x.scatter_add(0, i, y[:2])
z = x * 1; z.scatter_(0, i[:1], y[:1]); z.scatter_add_(1, i, p[:2]); z.index_add_(0, k, y); z
x.index_add(0, k, y, alpha=2), i.unique(), i.unique(return_inverse=True, return_counts=True)
k.bincount(), k.bincount(minlength=5), k.bincount(x[:, 0].detach()), m.nonzero(as_tuple=True)
T.nn.functional.one_hot(i), T.nn.functional.one_hot(k, num_classes=5), T.nn.functional.one_hot(k[0], 4)
v @ v, x @ v, v @ q, c @ v, v @ d, c @ q, x @ d, c @ d, c[:, None] @ d, i @ i.T, T.matmul(x, other=q)
x.mm(mat2=q), c.bmm(d), x.mv(v), v.dot(v), v.outer(x[:, 0]), v.addmm(x, q, beta=0.5, alpha=2)
T.einsum("ij,jk->ik", x, q), T.einsum("bij,bjk", c, d), T.einsum("ii", q), T.einsum("ii->i", q)
T.einsum("...j,j->...", c, v), T.einsum("i,ij,j->", [v, q, v]), T.einsum("bij,kl->jk", c, x)
T.einsum("...ij,...jk->...ki", c[:, None], d), T.einsum("ij,ij->i", x, y[:1]), T.einsum(",i", s, v)
z = x * 1; z.copy_(v); z[0].detach().fill_(2); z * 1
z = x * 1; z.fill_(s); z
z = x * 1; z *= z; z.detach_(); z, x.detach(), x.data, x.is_leaf, (x * 1).is_leaf, x.grad, x.grad_fn
x.float(), x.double(), x.detach().half(), x.long(), x.int(), p.byte(), ties.bool(), x.type_as(i)
x.to(T.int16), i.to(x), x.to("cpu", T.float64), x.to(device=x.device, copy=True), x.cpu(), x.is_cuda
i.type(T.FloatTensor), i.type(T.int8), x.to(T.device("cpu")), str(x.device), x.dtype == T.float32
tuple(c.shape), tuple(c.size()), c.size(-1), c.dim(), c.ndim, c.ndimension(), c.numel(), c.nelement()
x[1:].untyped_storage().nbytes(), x[1].untyped_storage().data_ptr() - x.untyped_storage().data_ptr()
T.numel(c), x.element_size(), x.is_floating_point(), T.is_tensor(x), T.is_tensor(1), x.requires_grad
s.item(), k.tolist(), float(s), int(s), bool(s), len(x), list(x), [5, 6, 7][k[0]], 2 in k, 9 in k
f"{s:.3f} {s} {k[0]:3d}", x.detach().numpy(), np.asarray(k), x == None, x != None, {x: 1}[x]
z = x.detach().requires_grad_(); z
import copy, pickle; copy.deepcopy(i), pickle.loads(pickle.dumps(i)), list(reversed(k))
T.tensor([1, 2]), T.tensor([1, 2.5]), T.tensor(True), T.tensor([]), T.tensor(0.1, dtype=T.double)
T.tensor([s, 0.1]), T.tensor([[1, s]]), T.tensor([k[:1], k[:1]]), T.tensor([0.1, np.float64(0.1)])
T.multiply(x, 2), T.divide(x, p), T.subtract(x, 1), x.ravel(), c.diff(), c.diff(2, dim=1), c.diff(5)
x.max(dim=k[1]), x[:1].squeeze(()), x.flip(()), T.cat([T.tensor([]), i], 1), i.prod(dtype=T.float32)
T.tensor([s, s]), T.tensor(range(3)), T.tensor(np.float64(2)), T.tensor([np.ones(2), np.ones(2)])
T.tensor([1.0], requires_grad=True), T.tensor(x), T.as_tensor(x), T.as_tensor([1], dtype=T.half)
T.Tensor([1, 2]), T.Tensor(), T.Tensor(2, 3).zero_(), T.from_numpy(np.arange(3, dtype=np.int32))
T.FloatTensor([1]), T.DoubleTensor([0.1]), T.LongTensor([1]), T.IntTensor([1]), T.ByteTensor([1]), T.BoolTensor([1])
T.zeros(2, 3), T.zeros(size=(2,), dtype=T.long), T.ones((1, 2)), T.ones(()), T.ones(2, dtype=T.bool)
T.full((2,), 3), T.full([2], fill_value=0.5), T.full((), True), T.empty(2, 0), T.eye(2), T.eye(2, 3)
T.zeros_like(i), T.ones_like(x), T.full_like(x, 0.1), T.empty_like(e), T.ones_like(i, dtype=T.float)
x.new_zeros(2), i.new_ones((1, 2)), x.new_full((2,), 0.1), x.new_tensor([0.1]), x.new_empty(0)
T.arange(4), T.arange(1, 2, 0.25), T.arange(5, 0, -2), T.arange(3.0), T.arange(k[0]), T.arange(end=2)
x.absolute(), x.negative(), x.true_divide(p), x.greater(y), x.greater_equal(y), x.less(y), x.less_equal(y), x.not_equal(x)
p.arcsin(), p.arccos(), x.arctan(), x.arctan2(y), c.swapdims(0, 1), c.moveaxis(0, 2), v.ger(v), i << 2, (i - 9) >> i
x.fmod(0.3), (i - 1).fmod(2), x.frac(), x.exp2(), p.logit(), x.logit(0.1), p.erfinv(), x.deg2rad(), x.rad2deg()
x.logaddexp(y * 200), T.tensor([-inf, inf]).logaddexp(T.tensor([-inf, inf])), x.xlogy(p), T.xlogy(ties.detach(), ties.detach().abs()), x.hypot(y)
x.asinh(), (p + 1).acosh(), p.atanh(), ties.arcsinh(), (p + 1).arccosh(), p.arctanh()
z = x * 1; z.add_(-0.1, y); z.sub_(2, p); z.addcmul_(0.5, y, p); z.addcdiv_(-2, y, p); z
z = x.detach().clone(); T.add(z, 1, out=z); z
z = p * 1; z.fmod_(0.4); z.addmm_(x, q); z
[getattr(x.detach().clone(), name)(0) for name in ("eq_", "ne_", "lt_", "le_", "gt_", "ge_")], x.detach().clone().ceil_()
z = x * 1; z.index_fill_(1, k, 5); z.index_copy_(0, k[:2], y[:2]); z.masked_scatter_(m, p); z.fill_diagonal_(0); z
z = c * 1; z.transpose_(0, 1); w = x * 1; w.t_(); z, w, x.T.stride(), x.stride(0)
c.select(1, -1), x.take(i), x.take_along_dim(i[:1], 1), x.take_along_dim(k), m.argwhere()
x.index_fill(0, k, 2), x.index_copy(1, k[:2], y[:, :2]), x.masked_scatter(m[0], y)
c.tensor_split(3, 2), v.tensor_split([1, 3, 9]), x.fliplr(), x.flipud(), c.rot90(), c.rot90(-1, (2, 1)), x.diag_embed(1)
c[..., :3].baddbmm(c, d, beta=2), d.cross(d.flip(0)), T.linalg.cross(d, d[0, :1, None]), x.kron(v), T.tensordot(c, d.permute(2, 1, 0)), T.tensordot(c, d, ([2, 0], [1, 0]))
q.inverse(), q.det(), q.slogdet().logabsdet, (q @ q.T).logdet(), q.matrix_power(5), q.matrix_power(-1), (c @ d).matrix_power(0).detach()
T.linalg.solve(q, v), T.linalg.solve(q, d), T.linalg.solve(c @ d, c[..., 0]), T.linalg.solve(q, x, left=False), T.linalg.inv(c @ d)
T.linalg.cholesky(c @ c.mT), T.linalg.cholesky(x @ x.T, upper=True), T.linalg.solve_triangular(q, d, upper=True), T.linalg.matrix_norm(c)
z = x.detach(); L = T.linalg; L.svdvals(z), L.svd(z, False).U.abs(), L.eigvalsh(z @ z.T), L.eigh(z @ z.T).eigenvectors.abs(), L.qr(z.T), L.pinv(z), L.matrix_rank(z), L.lstsq(z.T, v.detach()), L.norm(z, 2), L.norm(z, "nuc")
holes.nansum(1), holes.nanmean(), x.dist(y), x.dist(y, 1), c.kthvalue(2), c.kthvalue(1, 1, True), ties.mode().values, i.mode(0, True).values, k.mode()
ties.cummax(1), c.cummin(0), u.cummin(0), holes.cummax(1), x.cov(), v.cov(correction=0), x.corrcoef(), T.var_mean(c, 1), T.std_mean(c, dim=(0, 1), keepdim=True)
c.quantile(0.3), v.quantile(1), c.quantile(p[0].detach(), 1, True), holes.detach().quantile(0.5, 1), [v.quantile(0.4, interpolation=w) for w in ("lower", "higher", "nearest", "midpoint")]
z = x.detach(); z.histogram(4), z.histogram(3, range=(-1, 1), weight=p.detach(), density=True), z.histogram(v.detach().sort().values), z.histc(5), z.histc(2, 0, 1)
T.column_stack([v, x.T]), T.row_stack([v, x]), T.atleast_1d(s), T.atleast_2d(v), T.broadcast_tensors(v, x, s), T.cartesian_prod(k, i[0])
T.tril_indices(3, 4, -1), T.triu_indices(3, 3), T.isin(i, k), T.searchsorted(x.sort().values, y), T.bucketize(i, T.arange(3), right=True), T.trapezoid(x, v), T.trapz(c, dx=0.5, dim=1)
x.new([1, 2]), i.new(2, 1).zero_(), x.new(v.size()).zero_(), T.FloatTensor(x.size()).zero_(), x.size().numel(), isinstance(i, T.LongTensor), isinstance(x, T.LongTensor)
i.type(T.__name__ + ".FloatTensor"), i.short(), T.detach(x), x.is_complex(), x.get_device(), x.is_sparse, x.to_dense(), c.clone(memory_format=T.preserve_format)
z = i.clone(); z.resize_(3, 2); w = T.LongTensor().resize_as_(k).copy_(k); z, w, w.clone().resize_(2, 2)[0], T.LongTensor(tuple(range(9)))
T.inference_mode(False)(T.exp)(x), T.inference_mode(T.exp)(x), T.svd(x.detach())[2].abs(), T.special.expit(x), x.gather(axis=0, index=i)
z = c * 1; z.diagonal(1, 1, 2).mul_(x[:2, :3]); z, x.diagonal(-2), x.T.diagonal(3), x.diagonal(7), e.diagonal()
v.scatter(0, k[0], value=1), v.gather(0, k[0]), v.scatter_add(0, k[0], s), T.neg(i, out=T.LongTensor())
z = T.autograd.Variable(x * 2, requires_grad=False); z, isinstance(x, T.autograd.Variable)
z = T.arange(6).reshape(2, 3); z[1].storage()[1] = 9; z, T.tensor(list(z.T.storage())), z[1, 1:].storage_offset(), len(z[0].storage())
T.Tensor(x), T.Tensor(i), x.new(x), T.LongTensor(i), x._is_view(), x[0]._is_view(), x[0]._base
z = x * 1; r = T.Tensor(z); r[0] = r[1] * 2; z, r
z = i.clone(); r = T.Tensor(z); r.resize_(z.numel()); r.zero_(); z
T.range(0, 3), T.range(0, 1, 0.3), T.range(3, 0, -1, dtype=T.int64), T.range(2, 2)
z = x.abs() + 1; T.sqrt_(z); z, T.abs_(x * 1), T.neg_(x * 1), T.log_(x.exp() * 1), T.exp_(x * 1), T.zero_(x * 1), T.clamp_(x * 1, 0, 0.5)
T.sin_(x * 1), T.cos_(x * 1), T.relu_(x * 1), T.sigmoid_(x * 1), T.tanh_(x * 1)
T.linspace(-1, 1, 5), T.linspace(0, 1, steps=1), T.logspace(0, 2, 3), T.logspace(0, 2, 3, base=2)
""".strip().splitlines(),
]

# Not functions from tensors to tensors, so they have tests of their own.
ELSEWHERE = {
    "rand_like", "randn_like", "randint_like",
    "backward", "register_hook", "retain_grad", "name", "cuda", "pin_memory", "set_default_tensor_type", "set_printoptions",
    "is_grad_enabled",
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:this makes a new tensor")  # PyTorch warns there too.
@pytest.mark.parametrize("source", CASES)
def test_case(source):
    compare(source, FLOATS | OTHERS)
    compare(source, {name: x.astype(np.float32) for name, x in FLOATS.items()} | OTHERS, order=1)


def test_every_public_function_and_method_has_a_case():
    used = set(re.findall(r"[.\"](\w+)", " ".join(CASES))) | ELSEWHERE | {"var", "std"}
    members = [*vars(minigrad).items(), *inspect.getmembers(minigrad.Tensor)]
    homes = {
        name: inspect.unwrap(getattr(member, "fget", member)).__module__
        for name, member in members
        if not name.startswith("_") and (isinstance(member, property) or inspect.isfunction(member))
    }
    ours = {name for name, home in homes.items() if re.match(r"minigrad\.api\.(?!random)", home)}
    assert len(ours) > 200
    missing = sorted(ours - used)
    assert missing == []


def test_every_operator_has_a_case():
    binary = {f"__{side}{name}__" for name in OPERATORS for side in ("", "r", "i")}
    others = """init neg pos abs invert matmul rmatmul getitem setitem bool float int index len iter
    lshift rshift contains deepcopy reduce repr format array array_ufunc array_function""".split()
    defined = {name for name, x in inspect.getmembers(minigrad.Tensor) if inspect.isfunction(x)}
    assert {name for name in defined if name.startswith("__")} - binary == {
        f"__{name}__" for name in others
    }


DTYPES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]
# Oddities of PyTorch that minigrad does not follow, such as any() of bytes being a byte.
QUIRKS = {
    ("x.any()", "uint8"), ("x.all()", "uint8"), ("x.sign()", "bool"), ("x.square()", "bool"),
    ("x ** True", "bool"), ("True ** x", "bool"), ("x.max() ** True", "bool"),
}  # fmt: skip


def compare_where_pytorch_can(source, arrays):
    """minigrad takes some dtypes that PyTorch refuses. Returns whether there was a comparison."""
    if (source, arrays["x"].dtype.name) in QUIRKS:
        return False
    try:
        theirs, _ = run(torch, source, arrays)
    except (RuntimeError, TypeError, IndexError):
        return False
    try:
        assert_same(run(minigrad, source, arrays)[0], theirs, 5e-3)
    except Exception as error:
        error.add_note(f"{source} with {arrays}")
        raise
    return True


@pytest.mark.parametrize("name", UNARY)
def test_every_dtype(name):
    values = np.array([[0, 1, 2], [3, 1, 9]])
    assert sum(compare_where_pytorch_can(f"x.{name}()", {"x": values.astype(d)}) for d in DTYPES)


@pytest.mark.parametrize("name", UNARY)
def test_extreme_values(name):
    for value in (0, -1, 1e-30, 80, -80, 1e10, np.inf, -np.inf, np.nan):
        if name == "sign" and np.isnan(value):  # PyTorch says 0, which hides the NaN.
            assert minigrad.tensor(value).sign().isnan()
            continue
        assert compare_where_pytorch_can(f"x.{name}()", {"x": np.float32([value, 0.5])})


@pytest.mark.parametrize("name", BINARY)
def test_extreme_pairs(name):
    values = np.float32([0, -1, 2.5, np.inf, -np.inf, np.nan])
    assert compare_where_pytorch_can(f"x.{name}(y)", {"x": values, "y": values[:, None]})


@pytest.mark.parametrize("sign", OPERATORS.values())
def test_operators_mix_dtypes_as_pytorch_does(sign):
    compared = 0
    for first, second in itertools.product(DTYPES, repeat=2):
        arrays = {"x": np.array([1, 2, 3], first), "y": np.array([2, 2, 1], second)}
        for source in ("x ? y", "x ? y[0]", "x.max() ? y", "x[1] ? y.max()"):
            compared += compare_where_pytorch_can(source.replace("?", sign), arrays)
    for dtype, number in itertools.product(DTYPES, ("2", "2.5", "True", "np.float64(2.5)")):
        arrays = {"x": np.array([1, 2, 3], dtype)}
        compared += compare_where_pytorch_can(f"x {sign} {number}", arrays)
        compared += compare_where_pytorch_can(f"x.max() {sign} {number}", arrays)
        compared += compare_where_pytorch_can(f"{number} {sign} x", arrays)
    assert compared > 50


@pytest.mark.parametrize(
    "source",
    [
        *FLOATS, *OTHERS, "x * 1e5", "x * 1e-5", "ties * 1e9", "holes / 0", "s * 0", "k[0]",
        "m[0, 0]", "m | True",
        "T.tensor([])", "T.arange(30.0)", "T.arange(40) - 20", "T.linspace(-1, 1, 30)",
        "T.arange(2000) / 7", "T.tensor([1.0, 5000.0])", "T.tensor([0.0, 0.5, -10.25])",
        "T.ones(2, requires_grad=True)", "T.ones(2, requires_grad=True).exp()",
    ],
)  # fmt: skip
def test_repr(source):
    arrays = {name: x.astype(np.float32) for name, x in FLOATS.items()} | OTHERS
    ours, theirs = (repr(run(library, source, arrays)[0]) for library in (minigrad, torch))
    theirs = theirs.replace(",  ...", ", ...")
    assert ours == theirs.replace("torch.", "").replace("Backward0", "Backward")


def test_print_options(monkeypatch):
    monkeypatch.setattr(minigrad.api.printing, "_options", dict(minigrad.api.printing._options))
    minigrad.set_printoptions(precision=2, sci_mode=False)
    assert repr(minigrad.tensor([1e-5, 1234.5])) == "tensor([   0.00, 1234.50])"
    with pytest.raises(TypeError, match="no print option colour"):
        minigrad.set_printoptions(colour=True)
