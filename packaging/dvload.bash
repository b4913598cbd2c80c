# shellcheck shell=bash
# Bash completion for dvload. Commands and options come from its help, and names from the config.

# _dvload_sections CONFIG SED-SCRIPT: edits each "kind name" of the config.
_dvload_sections() {
    sed -nE 's/^\s*\[\s*([a-z]+)\s+([[:alnum:]_]+)\s*\].*/\1 \2/p' "$1" 2>/dev/null | sed -nE "$2"
}

# _dvload_choices PROGRAM COMMAND CONFIG PREVIOUS CURRENT: fails where a file's name belongs.
_dvload_choices() {
    case $4 in
    -c | --config | -o | --output | --file | --keys) return 1 ;;
    --url | --query | --connect | --date | --before | --since | --until | --batch | --limit | --without) return 0 ;;
    --format) echo text jsonl csv raw-csv && return ;;
    --from) echo start && return ;;
    --source) _dvload_sections "$3" 's/^source //p' && return ;;
    --target)
        _dvload_sections "$3" 's/^(hub|link|sat|dim|fact|pit|bridge)[a-z]* /\1_/p'
        return
        ;;
    esac
    local help
    help=$("$1" help ${2:+"$2"} 2>/dev/null)
    if [[ $5 == -* ]]; then
        sed -nE 's/^  (-., | {4})(--[a-z-]+).*/\2/p' <<<"$help"
    elif [[ -z $2 ]]; then
        sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p' <<<"$help"
    else
        case ${help%%$'\n'*} in
        *" server "*) echo start stop status ;;
        *" archive "*) if [[ $4 == archive ]]; then echo get pack; else _dvload_sections "$3" 's/^source //p'; fi ;;
        *" erase "*) if [[ $4 == erase ]]; then _dvload_sections "$3" 's/^(hub|dimension) //p'; fi ;;
        *" import "*) _dvload_sections "$3" 's/^(hub|link|sat|dim|fact)[a-z]* /\1_/p' ;;
        *" export "*) echo dbt ;;
        *SOURCE*) _dvload_sections "$3" 's/^source //p' ;;
        *FILE...*) return 1 ;;
        esac
    fi
}

_dvload() {
    local i command='' config=dvload.ini previous=$3 current=$2 choices
    # Bash makes three words of --format=csv.
    if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -c | --config | --url)
            [[ ${COMP_WORDS[i]} == --url ]] || config=${COMP_WORDS[i + 1]}
            i=$((i + 1))
            ;;
        -* | help) ;;
        *) if [[ -z $command && ${COMP_WORDS[i - 1]} != [=:] ]]; then command=${COMP_WORDS[i]}; fi ;;
        esac
    done
    COMPREPLY=()
    if choices=$(_dvload_choices "$1" "$command" "$config" "$previous" "$current"); then
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
    else
        compopt -o default
    fi
}

complete -F _dvload dvload
