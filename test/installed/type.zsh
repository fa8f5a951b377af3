# Usage: type.zsh SHELL SETUP KEYS. Types KEYS into an interactive shell, and prints the line that they make.
zmodload zsh/zpty
zpty shell $=1
zpty -w shell "$2; echo READ''Y"
zpty -r shell seen '*READY*'
zpty -w shell "$3"$'\C-a'"printf '%s ' LIN''E"' '$'\C-e'" EN''D"
zpty -r shell seen '*LINE * END*'
zpty -d shell
print -r -- ${${seen##*LINE }% END*}
