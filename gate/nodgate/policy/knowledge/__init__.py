"""What the policy knows about tool names, paths and programs. Tables only: the code that applies them is one level up.

A command pattern is one line, or ends at `;`. It starts with the program, and `a|b` is either.

    word    the next operand; `*` in it is a wildcard
    -o      an option that is given, anywhere, also bundled or cut short
    !x      an option or an operand that is not given
    =-a|-b  no option but these, or of layout or `QUERY_OPTIONS`, is given; `*` is a wildcard (only in tables of what
            is harmless)
    ...     other operands may come between
    $       no operand follows
    <       no option follows the next operand, where it would be taken for one (only in tables of what is harmless)
    ^       it starts with the option, which later on would be taken for an operand (only in tables of what is harmless)
"""
