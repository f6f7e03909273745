# Writes OUTPUT: the kernels of the folder KERNELS with faults planted in them, each behind a switch, so that one
# compilation serves them all. A fault may load from anywhere, but must store only where the kernel may.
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
macro(open_source name launcher)
  string(APPEND copy "${text}")
  set(source ${name})
  file(READ "${KERNELS}/${name}.cu" text)
  string(REPLACE "void ${launcher}(" "void faulty_${launcher}(" text "${text}")
  while(text MATCHES "  __syncthreads\\(\\);( *//[^\n]*)?")
    plant("no barrier${CMAKE_MATCH_1}" "${CMAKE_MATCH_0}" "  if (!FAULT) __syncthreads();")
  endwhile()
endmacro()

open_source(reduction reduce)
plant("atomic: the sum is not cleared" "*sum = 0;" "if (!FAULT) *sum = 0;")
plant("shuffle: part of a warp leaves" "if (thread >= kWarp) return;" "if (thread >= (FAULT ? 8 : kWarp)) return;")
plant("wide: no head" "if (thread < run.head)" "if (!FAULT && thread < run.head)")
plant("wide: no tail" "if (run.tail + thread < n)" "if (!FAULT && run.tail + thread < n)")
plant("wide: reads past the end" "; pack < run.packs;" "; pack < run.packs + FAULT;")

open_source(matvec matvec)
plant("thread_per_row: no last column" "column < p.columns; ++column" "column < p.columns - FAULT; ++column")
plant("warp_per_row: wrong stride" "column += kWarp)" "column += kWarp + FAULT)")
plant("tuned rows: no tail" "run.tail + member; i < n;" "run.tail + member; !FAULT && i < n;")
plant("tuned rows: x is taken as aligned" "past_boundary(x + run.head) == 0" "FAULT || past_boundary(x + run.head) == 0")
plant("tuned columns: wrong stride" "stride = step * p.rows;" "stride = (step - FAULT) * p.rows;")
plant("slices: no last one" "i < slices.count; i += team" "i < slices.count - FAULT; i += team")

open_source(contraction contract)
plant("thread_per_output: wrong stride" "n.b + k.b" "n.b + (FAULT ? k.a : k.b)")
plant("tiles: no last part of k" "k < layout.k; k +=" "k + (FAULT ? kDepth<T> - 1 : 0) < layout.k; k +=")
plant("tiles: wide loads everywhere" "if (walk.wide)" "if (FAULT || walk.wide)")
plant("tensor_core: B is transposed" "right.tile, layout.b.along_k" "right.tile, layout.b.along_k != FAULT")

file(WRITE "${OUTPUT}" "#include \"bench/emulator/cuda.h\"\n#include \"bench/emulator/faults.h\"\n${copy}${text}
std::vector<shardline::gpu::Fault> shardline::gpu::faults() { return {\n${names}}; }\n")
