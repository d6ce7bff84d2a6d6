% Names in a language of nested scopes, such as Thorin and Mim. A continuation is a block, so the common
% rules already say whether a value exists where it is used. These say whether the text can see it.

applies_to(nested_scopes).

#defined unbound/1.    % unbound(Use)
#defined ambiguous/1.  % ambiguous(Use): out of the scope of each of several binders of its name
#defined hidden/3.     % hidden(Use, Binder, Home): out of the scope of its name's only binder; Home is -1 for a function
#defined redeclared/2. % redeclared(Again, First)
#defined extern/1.     % extern(Block)
#defined written_in/2. % written_in(Block, Outer)
#defined parameter/1.  % parameter(Node)

%! unbound-name
% Each name is bound somewhere. If the file has imports, an unknown name that begins with a capital letter is
% taken to come from one of them.

message(bound_nowhere(use), "{use} is bound nowhere").
violation("unbound-name", bound_nowhere(Use)) :- unbound(Use).

%! outside-binder
% A name is used only where it is in scope. A parameter is in scope inside its continuation, and a let after
% itself. In a `where` block, a declaration is in scope in the text above it. If the value exists on every path
% to the use, and only the text hides it, `repair` mends this by nesting the text differently.

asked(Home, Block) :- hidden(Use, _, Home), at(Use, Block).
does_not_exist(Use) :- hidden(Use, _, Home), block(Home), at(Use, Block), reachable(Block), not dominates(Home, Block).

message(out_of_sight(use, binder), "{use} is used where its binder is not in scope").
note(out_of_sight, binder, "it is bound here").
violation("outside-binder", out_of_sight(Use, Binder)) :- hidden(Use, Binder, _), not does_not_exist(Use).

message(binders_out_of_sight(use), "{use} is bound in several places, but none of them is in scope here").
violation("outside-binder", binders_out_of_sight(Use)) :- ambiguous(Use).

%! redeclared
% A scope declares a function once.

message(declared_twice(again, first), "{again} is already declared in this scope").
note(declared_twice, first, "the first declaration is here").
violation("redeclared", declared_twice(Again, First)) :- redeclared(Again, First).

%! open-extern
% An extern function has no free variables, because its callers outside have nothing to give for them.

part_of(Block, Block) :- extern(Block), not entry(Block).
part_of(Block, Extern) :- written_in(Block, Outer), part_of(Outer, Extern).

takes(Extern, Value) :- part_of(Block, Extern), at(User, Block), uses(User, Value).
takes(Extern, Input) :- takes(Extern, Value), uses(Value, Input).

message(open_extern(extern, parameter, binder), "the extern {extern} depends on {parameter}, a parameter of {binder}").
note(open_extern, parameter, "{parameter} is bound here").
violation("open-extern", open_extern(Extern, Parameter, Binder)) :-
    takes(Extern, Parameter), parameter(Parameter), at(Parameter, Binder), not part_of(Binder, Extern).
