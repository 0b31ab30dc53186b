"""Every public op, eager, against PyTorch: forward, and with backward.

Each runs on about 100 and 100,000 float32 numbers. A figure is PyTorch's time over minigrad's.
"""

import argparse
import inspect
import os
import re
import statistics
import time
import warnings

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy down.
    os.environ.pop(variable, None)

import torch  # noqa: E402

import minigrad  # noqa: E402

# Of a matrix, and of a batch of square images with as many numbers.
SIZES = ((10, 10), (2, 3, 4, 4)), ((250, 400), (8, 16, 28, 28))
PROBE = (4, 5), (2, 3, 4, 4)
# How a function is called. It is raced with the first of these that both libraries accept.
CALLS = """
    f(x, dim=-1); f(x); f(x, y); f(x, y.T); f(x, 3); f([x, y]); f(x, 1, i); f(x, y, y); f(x, 0, 1)
    f(x, 0, k); f(x, 1, i, y); f(x, 0, k, y); f(x, 0, k, 1.0); f(x, m); f(x, m, y); f(x, m, 1.0)
    f(i); f(i, i); f(v); f(v, v); f(x, x.shape); f(x.shape); f(c, 2); f(c[None], 2); f(q); f(q, q)
"""
OTHERS = """
    x ** 3.0; x ** 2; x ** 0.7; x ** -1; x % 0.3; x[k]; x[m]; x[3]; x[:, 1:]; x.T[3]; x.sum(0)
    x.clamp(0.2, 0.8); T.where(m, x, y); x.topk(5); x.T.contiguous(); x.repeat(2, 1); x.flip(1)
    x.sum(1); x.max(1); x.cumsum(1); x.clamp(y); x.clone(); F.cross_entropy(x, y)
    x.max(); x.double(); x.long(); x.view(-1); x.expand(2, -1, -1); x.permute(1, 0); x.cumsum(0)
    x.narrow(0, 1, 2); x.unflatten(1, (1, -1)); x.unfold(1, 2, 1); x.take(i); x.quantile(0.3, 1)
    x.take_along_dim(i, 1); x.mv(y[0]); x[0].outer(y[:, 0]); x[:, :3].cross(y[:, :3], 1)
    q.addmm(q, q); q.clone().addmm_(q, q); c[0].bmm(c[1]); c[0].baddbmm(c[0], c[1]); x[0].kron(k)
    T.einsum("ij,kj->ik", x, y); T.meshgrid(x[0], y[:, 0]); T.cartesian_prod(x[0], y[:, 0])
    T.bincount(i.view(-1)); T.bucketize(x, T.arange(9) / 9); T.arange(len(v)); T.eye(len(q))
    T.linspace(0, 1, len(v)); T.logspace(0, 1, len(v)); T.full(x.shape, 2.0); T.randperm(len(v))
    T.randint(9, x.shape); T.tril_indices(*x.shape); T.triu_indices(*x.shape); T.equal(x, y)
    T.allclose(x, y); T.from_numpy(x.detach().numpy()); x.new_zeros(x.shape)
    x.new_full(x.shape, 2.0); F.pixel_shuffle(c[0].transpose(0, 1), 2)
    x.new_ones(x.shape); x[0].ger(y[:, 0]); x.tile((2, 1)); F.glu(x); q.matrix_power(3)
    F.layer_norm(x, x.shape[1:]); F.rms_norm(x, x.shape[1:]); F.group_norm(c, 1); F.instance_norm(c)
    F.batch_norm(c, None, None, training=True); F.cross_entropy(x, k); F.nll_loss(x, k)
    F.multi_margin_loss(x, k); F.cosine_embedding_loss(x, y, k * 0 + 1); F.one_hot(k, len(x))
    F.dropout(x, 0.1); F.embedding(k, x); F.pad(x, (1, 1)); F.prelu(x, y[0, :1]); F.unfold(c, 3)
    F.conv1d(c[..., 0], w[..., 0]); F.conv2d(c, w); F.conv3d(c[..., None], w[..., None])
    F.conv_transpose1d(c[..., 0], w[..., 0]); F.conv_transpose2d(c, w); F.threshold(x, 0.5, 0)
    F.conv_transpose3d(c[..., None], w[..., None]); F.fold(x[None], x.shape, (len(x), 1))
    F.interpolate(c, scale_factor=2); F.interpolate(c, scale_factor=2, mode="bilinear")
    F.grid_sample(c, c[:, :2].movedim(1, -1)); F.affine_grid(c[:, 0, :2, :3], c.shape)
    F.max_unpool2d(*F.max_pool2d(c, 2, return_indices=True), 2)
    F.scaled_dot_product_attention(c, c, c); F.bilinear(x[:, :3], y[:, :3], w[0])
    T.range(1, len(v)); F.ctc_loss(x[:, None], k[None, :2] % 3 + 1, [len(x)], [2])
    L.solve(q, q); L.solve_triangular(q, q, upper=True); L.lstsq(q, q)[0]; L.inv(q); L.det(q)
    L.cholesky(q); L.eigh(q); L.eigvalsh(q); L.qr(q); L.svdvals(q); L.matrix_rank(q); L.pinv(q)
"""
NOT_OPS = r"_|[gs]et_|use_|is_|are_|save|load|compile|scan|vmap|numel|.*(seed|info|_mode|shapes|_$)"


def listed(text):
    return re.split(r"; |\n +", text.strip())


def names_for(library, size, tracked):
    """Matrices x and y, a vector v, images c, a kernel w, and q, which is positive definite."""
    library.manual_seed(0)
    shape, images = size
    side = round(library.ones(shape).numel() ** 0.5)
    shapes = {"x": shape, "y": shape, "v": (side**2,), "c": images, "q": (side, side)}
    shapes["w"] = images[1], images[1], 3, 3
    names = {name: library.rand(shapes[name]) * 0.8 + 0.1 for name in shapes}
    names["q"] = (names["q"] + names["q"].T) / side + library.eye(side)
    names = {name: x.requires_grad_(tracked) for name, x in names.items()}
    i = library.randint(min(shape), shape)
    modules = {"T": library, "F": library.nn.functional, "L": library.linalg}
    return names | modules | {"i": i, "k": i[:, 0].clone(), "m": names["x"] > 0.5}


def runs(source):
    try:
        for library in torch, minigrad:
            result = eval(source, names_for(library, PROBE, False))
            result = result[0] if isinstance(result, tuple) else result
            if not library.is_tensor(result):
                return False
    except Exception:
        return False
    return True


def public_calls():
    """Each op's name, and the ways in which it may be called."""
    calls, seen = listed(CALLS), set()
    spaces = {"T": minigrad, "F": minigrad.nn.functional, "L": minigrad.linalg}
    for prefix, space in spaces.items():
        for name in getattr(space, "__all__", dir(space)):
            if inspect.isfunction(getattr(space, name)) and not re.match(NOT_OPS, name):
                if name not in seen:
                    yield name, [call.replace("f(", f"{prefix}.{name}(") for call in calls]
                seen.add(name)
    for name in dir(minigrad.Tensor):
        if re.fullmatch(r"[a-z]\w+_", name) and name not in ("share_memory_", "requires_grad_"):
            yield name, [re.sub(r"f\((\w)(, )?", rf"\1.clone().{name}(", call) for call in calls]


def sources():
    yield from listed(OTHERS)
    for name, calls in public_calls():
        if f".{name}(" not in OTHERS:
            source = next(filter(runs, calls), None)
            assert source, f"{name} has no call that runs: add one to OTHERS"
            yield source


def seconds(names, source, backward, clock):
    work, library = eval(f"lambda: {source}", names), names["T"]
    leaves = [names[name] for name in "xyvcqw" if re.search(rf"\b{name}\b", source)]
    if backward:
        first = work()
        first = first[0] if isinstance(first, tuple) else first
        upstream, forward = library.ones_like(first), work

        def work():
            result = forward()
            for leaf in leaves:
                leaf.grad = None
            (result[0] if isinstance(result, tuple) else result).backward(upstream)

    work()
    times, start = [], clock()
    while len(times) < 3 or clock() - start < 0.004:
        began = clock()
        work()
        times.append(clock() - began)
    return statistics.median(times)


def timed(library, sources, columns, clock):
    """The seconds for each source and column, but for the backward pass of what has no gradient."""
    times, inputs = {}, {column: names_for(library, *column) for column in columns}
    time.sleep(0.5)
    for source in sources:
        for column in columns:
            try:
                times[source, column] = seconds(inputs[column], source, column[1], clock)
            except (RuntimeError, AttributeError, TypeError):
                if not column[1]:
                    raise
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the names to race")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    clock = time.thread_time if options.processor_time else time.perf_counter
    warnings.simplefilter("ignore")
    columns = [(size, backward) for size in SIZES for backward in (False, True)]
    chosen = [x for x in sources() if not options.only or any(part in x for part in options.only)]
    # One library after the other, since each one's threads go on spinning for a while.
    theirs, ours = (timed(library, chosen, columns, clock) for library in (torch, minigrad))
    rows = {source: {} for source in chosen}
    for source, column in ours.keys() & theirs.keys():
        taken = ours[source, column]
        rows[source][column] = theirs[source, column] / taken, taken
    print(f"{'':40}{'100':>8}{'+ back':>8}{'100,000':>8}{'+ back':>8}   our microseconds")
    for source, row in sorted(rows.items(), key=lambda item: min(item[1].values(), default=(9,))):
        ratios = "".join(f"{row[x][0]:8.2f}" if x in row else " " * 8 for x in columns)
        print(
            f"{source[:39]:40}{ratios}  ", *(f"{row[x][1] * 1e6:.0f}" for x in columns if x in row)
        )
    medians = [statistics.median(row[x][0] for row in rows.values() if x in row) for x in columns]
    print(f"{f'median of {len(rows)}':40}" + "".join(f"{x:8.2f}" for x in medians))
    slow = [sum(row[x][0] < 0.5 for row in rows.values() if x in row) for x in columns]
    print(f"{'over twice as slow':40}" + "".join(f"{x:8}" for x in slow))


if __name__ == "__main__":
    main()
