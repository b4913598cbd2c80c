# shellcheck shell=bash
# Checks the links between the pages of the manual.

# prose PAGE: the page without its code blocks.
prose() {
    awk '/^```/ { code = !code; next } !code' "$1"
}

# anchors PAGE: the anchor of each heading, as GitHub spells it.
anchors() {
    prose "$1" | sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}'
}

# links PAGE: the target of each link and image, except those on the web.
links() {
    prose "$1" | grep -oP '\]\(\K(?!https?:)[^)]+' || true
}

# broken_links FOLDER: a line for each link in FOLDER/*.md and under FOLDER/docs that leads nowhere.
broken_links() {
    local page link file
    for page in "$1"/*.md "$1"/docs/*.md "$1"/docs/*/*.md; do
        while read -r link; do
            file=${page%/*}/${link%%#*}
            if [[ $link == '#'* ]]; then file=$page; fi
            if [[ ! -f $file ]]; then
                echo "$page: $link: no such file"
            elif [[ $link == *'#'* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; then
                echo "$page: $link: no such heading"
            fi
        done < <(links "$page")
    done
}
