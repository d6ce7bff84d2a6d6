% Convergence control in LLVM IR. A convergent call, such as a sum over a wave, carries a token that says
% which threads run it together. Three intrinsics make tokens: entry, loop and anchor.

applies_to(llvm).

#defined token/2.     % token(Node, "entry" | "loop" | "anchor")
#defined token_use/2. % token_use(Node, Token): a loop token uses the token from outside its loop

%! convergence-token-first
% An entry token or a loop token is made before any other convergent operation of its block.

convergent_at(Node, Block, Index) :- token(Node, _), position(Node, Block, Index).
convergent_at(Node, Block, Index) :- token_use(Node, _), position(Node, Block, Index).

must_lead(Token, Block, Index) :- token(Token, ("entry"; "loop")), position(Token, Block, Index).

message(late_token(token, earlier, block),
    "the token {token} has to be the first convergent operation of {block}, but {earlier} stands before it").
note(late_token, earlier, "{earlier} is here").
violation("convergence-token-first", late_token(Token, Earlier, Block)) :-
    must_lead(Token, Block, Index), convergent_at(Earlier, Block, Other), Other < Index.

%! convergence-token-in-loop
% Inside a loop, a convergence token from outside is used only to make the loop's own token. The outer token
% alone would not say which trips of different threads belong together. The loop's token is made in the
% loop's header, and the loop has no other entry.

token_used(User, Token, Block, Index) :- token_use(User, Token), position(User, Block, Index), reachable(Block).
token_made(Token, Block, Index) :- token(Token, _), position(Token, Block, Index).

% encloses(Header, Block): the loop at Header holds Block, at any depth.
loops_wanted(Block) :- token_made(_, Block, _).
loops_wanted(Block) :- token_used(_, _, Block, _).
loops_wanted(Pred) :- token(Token, "loop"), at(Token, Header), branch(Pred, Header).
encloses(Header, Block) :- loops_wanted(Block), in_loop(Block, Header).
encloses(Outer, Block) :- encloses(Header, Block), outer_loop(Header, Outer).

made_in_loop(Token, Header) :- token_made(Token, Block, _), encloses(Header, Block).
from_outside(User, Token, Block, Header) :-
    token_used(User, Token, Block, _), encloses(Header, Block), token(Token, _), not made_in_loop(Token, Header).

message(outer_token(user, token, header),
    "{user} is in the loop at {header}, but uses the token {token} from outside it").
note(outer_token, token, "{token} is made here").
violation("convergence-token-in-loop", outer_token(User, Token, Header)) :-
    from_outside(User, Token, Block, Header), in_loop(Block, Header), not token(User, "loop").

message(token_below_header(token, outer, header),
    "{token} takes {outer} into the loop at {header}, so it has to stand in {header}").
violation("convergence-token-in-loop", token_below_header(Token, Outer, Header)) :-
    from_outside(Token, Outer, Block, Header), token(Token, "loop"), Block != Header.

token_latch(Token, Header, Latch) :-
    from_outside(Token, _, Header, Header), token(Token, "loop"), branch(Latch, Header), encloses(Header, Latch).
asked(Header, Latch) :- token_latch(_, Header, Latch).

message(token_bypassed(token, header, latch), "the loop of {token} can be entered without passing its header {header}").
detour(token_bypassed, latch, header).
violation("convergence-token-in-loop", token_bypassed(Token, Header, Latch)) :-
    token_latch(Token, Header, Latch), not dominates(Header, Latch).

%! convergence-nested
% The stretches of code in which tokens are live nest like brackets. Once an earlier token has been used
% again, the tokens that were made since are over.

token_live_in(Token, Block) :- token_used(_, Token, Block, _), token(Token, _), not at(Token, Block).
token_live_in(Token, Block) :- token_live_out(Token, Block), not at(Token, Block).
token_live_out(Token, Pred) :- token_live_in(Token, Block), branch(Pred, Block), reachable(Pred).

% Inner is still to be used after User has used Outer.
outlasts(Inner, User, Outer) :- token_used(User, Outer, Block, _), token_live_out(Inner, Block), Inner != Outer.
outlasts(Inner, User, Outer) :-
    shares_block(Inner, User, Outer, Block, Index), token_used(_, Inner, Block, Later), Index < Later.

token_used_in(Token, Block) :- token_used(_, Token, Block, _).
shares_block(Inner, User, Outer, Block, Index) :-
    token_used(User, Outer, Block, Index), token_used_in(Inner, Block), Inner != Outer.

% made_before(One, Other): on every path.
compared(Outer, Inner) :- outlasts(Inner, _, Outer).
compared(Inner, User) :- outlasts(Inner, User, _).
made_at(One, Other, Home, Index) :- compared(One, Other), position(One, Home, Index).
made_before(One, Other) :- made_at(One, Other, Block, Index), position(Other, Block, Later), Index < Later.
made_before(One, Other) :- made_at(One, Other, Home, _), at(Other, Block), Home != Block, dominates(Home, Block).
asked(Home, Block) :- made_at(_, Other, Home, _), at(Other, Block).

message(tokens_overlap(user, outer, inner),
    "{user} uses the token {outer}, while {inner}, which was made later, is still in use").
note(tokens_overlap, inner, "{inner} is made here").
violation("convergence-nested", tokens_overlap(User, Outer, Inner)) :-
    outlasts(Inner, User, Outer), made_before(Outer, Inner), made_before(Inner, User).
