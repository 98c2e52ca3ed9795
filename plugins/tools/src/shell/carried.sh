# Runs a command between two listings of the variables. The lines are joined, so each ends its own statement.
__jackline_list() {
  local IFS=$'\n' __jackline_name;
  __jackline_report+=("$(compgen -e)");
  for __jackline_name in $(compgen -v); do
    case $__jackline_name in
      __jackline_*|BASH*|EPOCH*|_|DIRSTACK|FUNCNAME|HISTCMD|IFS|LINENO|PIPESTATUS|PWD|RANDOM|SECONDS|SHELLOPTS|SHLVL|SRANDOM) ;;
      *) __jackline_report+=("$__jackline_name" "${!__jackline_name}") ;;
    esac;
  done;
  __jackline_report+=("");
};
__jackline_command=$1 __jackline_tag=$2 __jackline_report=();
set --;
__jackline_list;
IFS= read -r -d '' __jackline_settings;
eval "$__jackline_settings";
# The report has its own way out, which the command can neither redirect nor hand to its children.
exec </dev/null 199>&2;
eval "$__jackline_command" 199>&-;
{ __jackline_status=$?; set +aeux; } 2>/dev/null;
__jackline_list;
builtin printf '%s\0' "" "$__jackline_tag" "$PWD" "${__jackline_report[@]}" "" "$__jackline_tag" >&199;
exit "$__jackline_status"
