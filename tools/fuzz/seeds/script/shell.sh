declare -i N=2
export TP=${TP:-2} SIZE="small" A=1
f() { echo "$1" >log 2>&1; }
case "$SIZE" in
  small | tiny) L=$((N ** 3 + (4 % 3) - 1)) ;;
  *) exit 1 ;;
esac
if [ $TP -gt 1 ] && [[ -n $SIZE || ! $A == 2 ]]; then SP=--sequence-parallel; elif test -f x; then SP=; else :; fi
for i in 1 2; do B+=" $i"; done
cat <<EOF | tee `date` &
text
EOF
(read -r C; ((A++)))
X=1 eval "torchrun --nproc_per_node=8 pretrain_gpt.py --num-layers $L --hidden-size 512 --num-attention-heads 8" \
  --seq-length 128 --max-position-embeddings 128 --micro-batch-size 1 --global-batch-size 8 --vocab-size 1000 \
  --tensor-model-parallel-size ${TP} $SP --fp16 --pipeline-model-parallel-size 2 --decoder-first-pipeline-num-layers 2
