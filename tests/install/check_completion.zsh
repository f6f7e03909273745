# Types into a real shell on a pseudo-terminal, presses Tab, and checks what the line becomes.
# Usage: zsh check_completion.zsh PROGRAM bash|zsh|zsh-fpath
emulate -L zsh
zmodload zsh/zpty || exit 1
program=${1:A} setup=$2
folder=$(mktemp -d)
trap 'zpty -d; cd /; rm -rf $folder' EXIT
cd $folder
mkdir functions
touch 'my run.json' zebra.json
$program completion ${setup%-fpath} >functions/_shardline || exit 1

export TERM=dumb INPUTRC=/dev/null HISTFILE=/dev/null PS1='ready> '
case $setup in
  bash) zpty shell bash --norc; start='source functions/_shardline' ;;
  zsh) zpty shell zsh -f; start='bindkey -e; autoload compinit; compinit -D -u; source functions/_shardline' ;;
  zsh-fpath) zpty shell zsh -f; start='bindkey -e; fpath=($PWD/functions $fpath); autoload compinit; compinit -D -u' ;;
esac
zpty -r shell screen '*ready> *'
# The name now only shows its arguments.
zpty -w shell "$start"'; shardline() { echo "got""[$*]"; }'

failures=0
check() {
  zpty -w shell "shardline $1"$'\t'
  zpty -r shell screen '*got\[*\]*'
  local got=${${screen##*got\[}%%\]*}
  [[ $got == "$2" ]] || { print -r "after '$1' and Tab: '$got', not '$2'"; ((++failures)) }
}

check 'est' 'estimate'
check '--vers' '--version'
check 'valid' 'validate'
check 'validate ke' 'validate kernels'
check 'help validate ru' 'help validate runs'
check 'validate kernels --backend cu' 'validate kernels --backend cuda'
check 'estimate --global' 'estimate --global-batch'
check 'estimate --sp --tp 8 --js' 'estimate --sp --tp 8 --json'
check 'estimate --model mixtral-8x7' 'estimate --model mixtral-8x7b'
check 'estimate --cluster mi30' 'estimate --cluster mi300x'
check 'estimate --cluster=mi30' 'estimate --cluster=mi300x'
check 'estimate --cluster zeb' 'estimate --cluster zebra.json'
check 'estimate --schedule ze' 'estimate --schedule zero_bubble'
check 'estimate --tp zeb' 'estimate --tp zeb'
check 'estimate my' 'estimate my run.json'
check 'simulate --topology rail_op' 'simulate --topology rail_optimised'
check 'sweep --objective pa' 'sweep --objective pareto'
check 'collective reduce' 'collective reduce_scatter'
check 'model kimi-k' 'model kimi-k2'
check 'calibrate a.log zeb' 'calibrate a.log zebra.json'
# Each command's own part of the script works.
for command in ${(f)"$($program --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p')"}; do
  check "$command --jso" "$command --json"
done
((failures == 0))
