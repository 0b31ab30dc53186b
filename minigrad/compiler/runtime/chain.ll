; A kernel that runs a chain of kernels: see chaining.py. Each thread takes one of its pieces
; through all of them before it starts on the next piece.

; Its calls and their number, how many pieces, its moves and their number, and null or other calls
; for the last piece. With those, each piece is a block of rows that has arrays of its own, and each
; kernel does all of its work on that block.
%Chain = type { ptr, i64, i64, ptr, i64, ptr }
%Call = type { ptr, ptr }                             ; kernel, slots
; A buffer's slot, and the bytes that it moves by for each piece and for each thread. A chain that
; has moves has one for each of its buffers, and its kernels number the buffers in that order.
%Move = type { i64, i64, i64 }

define void @chain(ptr %addresses, ptr %chain, i64 %part, i64 %share, i64 %shares) {
start:
  %fields = load %Chain, ptr %chain
  %calls = extractvalue %Chain %fields, 0
  %call_count = extractvalue %Chain %fields, 1
  %pieces = extractvalue %Chain %fields, 2
  %moves = extractvalue %Chain %fields, 3
  %move_count = extractvalue %Chain %fields, 4
  %last_calls = extractvalue %Chain %fields, 5
  %in_blocks = icmp ne ptr %last_calls, null
  %kernel_part = select i1 %in_blocks, i64 0, i64 %part
  %kernel_pieces = select i1 %in_blocks, i64 1, i64 %pieces
  %before = mul i64 %share, %pieces
  %after = add i64 %before, %pieces
  %first = udiv i64 %before, %shares
  %end = udiv i64 %after, %shares
  %moving = icmp ne i64 %move_count, 0
  %copy = alloca [MAX_ADDRESSES x ptr]
  %own = select i1 %moving, ptr %copy, ptr %addresses
  br label %next_piece
next_piece:
  %piece = phi i64 [ %first, %start ], [ %following, %finished ]
  %following = add i64 %piece, 1
  %is_last = icmp eq i64 %following, %pieces
  %is_last_block = and i1 %is_last, %in_blocks
  %own_calls = select i1 %is_last_block, ptr %last_calls, ptr %calls
  %kernel_piece = select i1 %in_blocks, i64 0, i64 %piece
  br i1 %moving, label %move, label %work
move:
  %j = phi i64 [ 0, %next_piece ], [ %next_j, %move ]
  %move_at = getelementptr %Move, ptr %moves, i64 %j
  %how = load %Move, ptr %move_at
  %slot = extractvalue %Move %how, 0
  %each_piece = extractvalue %Move %how, 1
  %each_thread = extractvalue %Move %how, 2
  %for_piece = mul i64 %each_piece, %piece
  %for_thread = mul i64 %each_thread, %part
  %distance = add i64 %for_piece, %for_thread
  %source_at = getelementptr ptr, ptr %addresses, i64 %slot
  %unmoved = load ptr, ptr %source_at
  %moved = getelementptr i8, ptr %unmoved, i64 %distance
  %moved_at = getelementptr ptr, ptr %copy, i64 %j
  store ptr %moved, ptr %moved_at
  %next_j = add i64 %j, 1
  %more_moves = icmp ult i64 %next_j, %move_count
  br i1 %more_moves, label %move, label %work
work:
  %i = phi i64 [ 0, %next_piece ], [ 0, %move ], [ %next_i, %work ]
  %call_at = getelementptr %Call, ptr %own_calls, i64 %i
  %call = load %Call, ptr %call_at
  %kernel = extractvalue %Call %call, 0
  %slots = extractvalue %Call %call, 1
  call void %kernel(ptr %own, ptr %slots, i64 %kernel_part, i64 %kernel_piece, i64 %kernel_pieces)
  %next_i = add i64 %i, 1
  %more_calls = icmp ult i64 %next_i, %call_count
  br i1 %more_calls, label %work, label %finished
finished:
  %more_pieces = icmp ult i64 %following, %end
  br i1 %more_pieces, label %next_piece, label %done
done:
  ret void
}
