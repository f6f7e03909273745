# Writes OUTPUT: the kernels of the folder KERNELS with faults planted in them, each behind a switch, so that one
# compilation serves them all. A fault may load and `store` anywhere, but must assign only where the kernel may.
set(count 0)

# Replaces the one `right` in `text` with `wrong`, in which FAULT is true while this fault is on.
function(plant name right wrong)
  string(FIND "${text}" "${right}" first)
  string(FIND "${text}" "${right}" last REVERSE)
  if(first EQUAL -1 OR NOT first EQUAL last)
    message(FATAL_ERROR "${source}.cu must hold `${right}` exactly once; update ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  string(REPLACE FAULT "(planted_fault == ${count})" wrong "${wrong}")
  string(REPLACE "${right}" "${wrong}" text "${text}")
  math(EXPR count "${count} + 1")
  set(text "${text}" PARENT_SCOPE)
  set(count ${count} PARENT_SCOPE)
  set(names "${names}{\"${source}\", \"${name}\"},\n" PARENT_SCOPE)
endfunction()

# Starts on a source, and drops each of its barriers in turn.
macro(open_source name)
  string(APPEND copy "${text}")
  set(source ${name})
  file(READ "${KERNELS}/${name}.cu" text)
  string(REGEX REPLACE " (reduce|matvec|contract|contract_(tiled|tensor_core|warpgroup))\\(" " faulty_\\1(" text "${text}")
  while(text MATCHES "  (__sync[a-z]+)\\(\\);( *//[^\n]*)?")
    plant("no barrier${CMAKE_MATCH_2}" "${CMAKE_MATCH_0}" "  if (!FAULT) ${CMAKE_MATCH_1}();")
  endwhile()
endmacro()

open_source(reduction)
plant("atomic: the sum is not cleared" "*sum = 0;" "if (!FAULT) *sum = 0;")
plant("shuffle: part of a warp leaves" "if (thread >= kWarp) return;" "if (thread >= (FAULT ? 8 : kWarp)) return;")
plant("wide: no head" "if (thread < run.head)" "if (!FAULT && thread < run.head)")
plant("wide: no tail" "if (run.tail + thread < n)" "if (!FAULT && run.tail + thread < n)")
plant("wide: reads past the end" "; pack < run.packs;" "; pack < run.packs + FAULT;")

open_source(matvec)
plant("thread_per_row: no last column" "column < p.columns; ++column" "column < p.columns - FAULT; ++column")
plant("warp_per_row: wrong stride" "column += kWarp)" "column += kWarp + FAULT)")
plant("tuned rows: no tail" "run.tail + member; i < n;" "run.tail + member; !FAULT && i < n;")
plant("tuned rows: x is taken as aligned" "launch(x_aligned ?" "launch(FAULT || x_aligned ?")
plant("tuned columns: wrong stride" "stride = step * p.rows;" "stride = (step - FAULT) * p.rows;")
plant("slices: no last one" "i < slices.count; i += team" "i < slices.count - FAULT; i += team")

open_source(contraction_tiles)
plant("no last step" "left = steps; left > 0;" "left = steps; left > FAULT;")
plant("wide loads everywhere" "if (wide)" "if (FAULT || wide)")
plant("B is transposed" "copy(memory.stages[stage].b, memory.b_lines, work_.layout.b.wide,"
      "if (FAULT) copy(reinterpret_cast<OperandTile<T, true>&>(memory.stages[stage].b), memory.b_lines, false,
         {work_.b + (run_offsets_.b + along_ * steps.b_stride), steps.b_stride, depth});
       else copy(memory.stages[stage].b, memory.b_lines, work_.layout.b.wide,")
plant("copies are not awaited" "wait_for_copies<kStages - 2>();"
      "if (FAULT) wait_for_copies<kStages - 1>(); else wait_for_copies<kStages - 2>();")
plant("no zeros past the end of k" "spot.k < source.depth);" "FAULT || spot.k < source.depth);")
plant("every run of k is the first" "count - 1, ++run_)" "count - 1, FAULT ? 0 : ++run_)")
plant("no last slice" "slice < work.steps.slices;" "slice < work.steps.slices - FAULT;")

open_source(contraction_warpgroups)
plant("a stage is filled before it is empty" "memory.emptied[cursor.stage].wait_past"
      "if (!FAULT) memory.emptied[cursor.stage].wait_past")
plant("a stage is read before it is full" "memory.filled[cursor.stage].wait_past"
      "if (!FAULT) memory.filled[cursor.stage].wait_past")
plant("a stage is freed while it is multiplied" "wait_for_products<1>(sums);"
      "if (FAULT) wait_for_products<2>(sums); else wait_for_products<1>(sums);")
plant("a tile's last stage is never freed" "if (leads) memory.emptied" "if (!FAULT && leads) memory.emptied")
plant("the sums of the last tile stay" "k + part > 0" "FAULT || k + part > 0")
plant("an outbox is filled before it is stored" "if (lane == 0) wait_for_box" "if (!FAULT && lane == 0) wait_for_box")
plant("the block ends before its stores" "if (leads) wait_for_box" "if (!FAULT && leads) wait_for_box")

open_source(contraction)
plant("thread_per_output: wrong stride" "n.b + k.b" "n.b + (FAULT ? k.a : k.b)")

file(WRITE "${OUTPUT}" "#include \"bench/emulator/cuda.h\"\n#include \"bench/emulator/faults.h\"\n${copy}${text}
std::vector<shardline::gpu::Fault> shardline::gpu::faults() { return {\n${names}}; }\n")
